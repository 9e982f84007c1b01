"""A step's manifests and chart from a bundle, put into the order like the operator's own files."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from ...module_utils.addons.order import Release, Source, Step
from ...module_utils.errors import Failure
from ..addons import local
from .index import Index


def chart_key(release: Release) -> str:
    chart = release.chart
    return f"{chart.url} {chart.name} {release.version}" if release.version else chart.url


def keys(step: Step) -> list[str]:
    """By which a bundle knows what the step would download."""
    chart = [chart_key(step.release)] if step.release and step.release.chart.url else []
    return [*(source.url for source in step.sources if source.url), *chart]


def inlined(step: Step, bundle: Index) -> Step:
    def path(key: str, source: Source) -> Path:
        entry = bundle.file(key)
        if not entry or source.sha256 not in ("", entry.sha256) or not bundle.is_whole(entry):
            raise Failure(f"The bundle in {bundle.directory} has no sound {source.name}. Run the playbook bundle.")
        return bundle.path(entry)

    sources = [Source(each.name, local.read_text(path(each.url, each))) if each.url else each for each in step.sources]
    release = step.release
    if release and release.chart.url:
        release = replace(release, chart=local.chart(path(chart_key(release), release.chart)), version="")
    return replace(step, sources=sources, release=release)
