"""Gather all that an inventory needs into one directory on the controller."""

from __future__ import annotations

from pathlib import Path

from ..module_utils.errors import Failure
from ..plugin_utils import outputs
from ..plugin_utils.actions import Action, Result
from ..plugin_utils.addons import registry
from ..plugin_utils.bundle import needs
from ..plugin_utils.bundle.gatherer import Gatherer
from ..plugin_utils.cluster import survey


class ActionModule(Action):
    def act(self) -> Result:
        found = survey.take(self, needs_hosts=False)
        cluster, problems = found.cluster, found.problems
        if not (directory := cluster.settings.bundle_dir):
            raise Failure("bundle_dir is not set. Name the directory to fill, as in -e bundle_dir=./bundle.")
        outputs.check_writable("bundle_dir", Path(directory), problems)
        registry.check(cluster, problems)
        problems.stop_if_any()
        wanted = needs.of(cluster, problems)
        problems.stop_if_any()
        packages = f"Hosts need these packages of their distribution: {' '.join(sorted(wanted.packages))}"
        if self.check:
            self.say(f"Besides manifests and images, {directory} would hold:", *sorted(wanted.downloads), packages)
            return {}
        gatherer = Gatherer(cluster, Path(directory), problems)
        gatherer.gather(wanted, found.variables.render)
        bundle = gatherer.bundle
        size = sum(bundle.path(entry).stat().st_size for entry in set(bundle.entries)) >> 20
        self.warn(problems.warnings)
        self.say(
            f"{directory} holds Kubernetes {cluster.versions['kubernetes']} for {', '.join(bundle.images)}: "
            f"{len(bundle.files)} files and {sum(map(len, bundle.images.values()))} images, {size} MiB, all verified.",
            packages,
        )
        return {"changed": bool(gatherer.fetched) or bundle != gatherer.before}
