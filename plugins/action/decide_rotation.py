"""Make the plan of one round of `rotate_ca` or `rotate_encryption_key`."""

from __future__ import annotations

from typing import Any

from ..module_utils.pki import rings
from ..plugin_utils import survey
from ..plugin_utils.actions import Action, Result
from ..plugin_utils.deciding import rotation
from ..plugin_utils.settings import kinds
from ..plugin_utils.settings.arguments import RotationArguments

OFFERED = {"ca": rings.AUTHORITIES, "encryption_key": (rings.ENCRYPTION,)}


class ActionModule(Action):
    def act(self, task_vars: dict[str, Any]) -> Result:
        found, offered = survey.take(self, task_vars), OFFERED[self._task.args["rotating"]]
        pause = found.arguments(RotationArguments).rotate_pause
        named = found.given("rotate_only", kinds.list_of(kinds.choice(*offered)), [])
        if "rotate_only" in found.variables.raw and not named and not found.problems.errors:
            found.problems.refuse("rotate_only is empty. Name what to rotate, or leave it out.")
        wish = rotation.Wish(offered, list(dict.fromkeys(named)), pause, bool(self._task.args["first"]))
        decided = rotation.decide(found.cluster, wish, found.problems)
        self.warn(found.problems.warnings)
        self.say(decided.intent)
        if self._task.check_mode:
            decided = rotation.Round(decided.intent, summary=["Nothing was changed, as this was only a check."])
        hosts = list(
            dict.fromkeys([task_vars["inventory_hostname"], *(h for step in decided.steps.values() for h in step)])
        )
        return {
            "steps": decided.steps,
            "plays": {"rotate": hosts},
            "goes_on": decided.goes_on,
            "summary": decided.summary,
        }
