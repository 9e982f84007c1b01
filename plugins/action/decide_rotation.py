"""Make the plan of one round of `rotate_ca` or `rotate_encryption_key`."""

from __future__ import annotations

from typing import Any

from ..module_utils.pki import rings
from ..plugin_utils import survey
from ..plugin_utils.actions import Action, Result
from ..plugin_utils.deciding import rotation
from ..plugin_utils.settings.arguments import RotationArguments

OFFERED = {"ca": rings.AUTHORITIES, "encryption_key": (rings.ENCRYPTION,)}


class ActionModule(Action):
    def act(self, task_vars: dict[str, Any]) -> Result:
        found, offered = survey.take(self, task_vars), OFFERED[self._task.args["rotating"]]
        given = found.arguments(RotationArguments)
        for ring in (ring for ring in given.rotate_only if ring not in offered):
            found.problems.refuse(f"rotate_only has {ring}, which {rings.PLAYBOOKS[ring]} rotates. Run that.")
        named = list(dict.fromkeys(given.rotate_only))
        wish = rotation.Wish(offered, named, given.rotate_pause, bool(self._task.args["first"]))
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
