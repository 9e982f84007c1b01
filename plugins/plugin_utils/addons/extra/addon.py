"""The operator's own manifests and Helm releases. Each starts when all before it works."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any

from ....module_utils.addons.order import OPERATORS, Release, Source, Step
from ....module_utils.errors import Failure
from ...problems import Problems
from .. import local
from ..base import EVERYTHING, Addon, Template
from ..entries import Entry
from . import values_files
from .settings import ExtraSettings

AS_GIVEN = ("version", "values", "timeout", "rollback", "ignore_drift")


class Extra(Addon[ExtraSettings]):
    Settings = ExtraSettings
    needs = (EVERYTHING,)
    overridable = ()

    @property
    def enabled(self) -> bool:
        return True

    @property
    def uses_helm(self) -> bool:
        return bool(self.settings.kube_helm_releases)

    def steps(self, template: Template) -> list[Step]:
        manifests = self.settings.kube_extra_manifests
        steps = [
            *(self._manifests(entry, template) for entry in manifests if entry.get("before_releases")),
            *(self._release(entry, template) for entry in self.settings.kube_helm_releases),
            *(self._manifests(entry, template) for entry in manifests if not entry.get("before_releases")),
        ]
        # Removals come last, so that an object that has moved to another entry stays.
        absent = [step for step in reversed(steps) if step.state == "absent"]
        return [*(step for step in steps if step.state == "present"), *absent]

    def check(self, problems: Problems) -> None:
        manifests, releases = self.settings.kube_extra_manifests, self.settings.kube_helm_releases
        for setting, names in (
            ("kube_extra_manifests", [entry["name"] for entry in manifests]),
            ("kube_helm_releases", [f"{entry['namespace']}/{entry['name']}" for entry in releases]),
        ):
            for name in (name for name, count in Counter(names).items() if count > 1):
                problems.refuse(
                    f"{setting} has more than one entry named {name}. Give each a name of its own.", setting=setting
                )
        for entry in (entry for entry in manifests if entry["state"] == "present"):
            self.check_sources("kube_extra_manifests", entry, problems)
        for entry in (entry for entry in releases if entry["state"] == "present"):
            for path in entry.get("values_files", ()):
                try:
                    # What a template gives is judged when the order is made.
                    values_files.read(path, lambda path: "")
                except Failure as error:
                    problems.refuse(f"kube_helm_releases: {error}", setting="kube_helm_releases")
            try:
                chart = self._chart(entry)
            except Failure as error:
                problems.refuse(f"kube_helm_releases: {error}", setting="kube_helm_releases")
                continue
            if "version" not in entry:
                self.warn_if_unverified("kube_helm_releases", chart, problems)

    def _manifests(self, entry: Entry, template: Template) -> Step:
        sources = self.sources(entry, template) if entry["state"] == "present" else []
        return _step(entry, sources=sources, patches=entry.get("patches", []), images=entry.get("images", {}))

    def _release(self, entry: Entry, template: Template) -> Step:
        given = {name: entry[name] for name in AS_GIVEN if name in entry}
        if entry["state"] == "absent":
            return _step(entry, release=Release(entry["name"], Source(""), **given))
        files = [values_files.read(path, template) for path in entry.get("values_files", ())]
        return _step(entry, release=Release(entry["name"], self._chart(entry), values_files=files, **given))

    def _chart(self, entry: Entry) -> Source:
        chart, sha256 = entry["chart"], entry.get("sha256", "").removeprefix("sha256:")
        if "repo" in entry:
            return self.chart(entry["repo"], chart, sha256)
        if chart.startswith("oci://"):
            return Source(chart, url=chart, sha256=sha256)
        return self.remote(chart, sha256) if "://" in chart else local.chart(Path(chart))


def _step(entry: Entry, **fields: Any) -> Step:
    common = {name: entry[name] for name in ("namespace", "state", "wait")}
    return Step(f"{OPERATORS}{entry['name']}", entry["name"], gated=True, **common, **fields)


ADDON = Extra
