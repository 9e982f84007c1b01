"""The version of each component: the one given, else the one that runs, else the catalogue's."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .. import catalogue
from ..catalogue import minor, numbers
from ..problems import Problems


def chosen(values: Mapping[str, Any], running: Mapping[str, str], problems: Problems) -> dict[str, str]:
    kubernetes = values.get("kube_version") or running.get("kubernetes") or catalogue.DEFAULT_KUBERNETES
    if minor(kubernetes) not in catalogue.COMPANIONS:
        problems.refuse(f"kube_version is {kubernetes}. Use a patch of {', '.join(catalogue.COMPANIONS)}.")
        kubernetes = running.get("kubernetes") or catalogue.DEFAULT_KUBERNETES
    versions = {
        name: values.get(f"{name}_version") or running.get(name) or default
        for name, default in {**catalogue.COMPANIONS[minor(kubernetes)], **catalogue.TOOLS}.items()
    }
    versions["kubernetes"] = kubernetes
    _check_etcd(versions["etcd"], bool(values.get("etcd_skip_version_check")), problems)
    if numbers(versions["containerd"]) < catalogue.OLDEST_CONTAINERD:
        problems.refuse(f"containerd_version is {versions['containerd']}. Use 2.1 or later.")
    for name, setting in (("kubernetes", "kube_version"), ("etcd", "etcd_version")):
        if name in running and minor(running[name]) != minor(versions[name]):
            problems.refuse(
                f"{setting} is {versions[name]}, but the cluster runs {running[name]}, and this release cannot "
                f"take a cluster to another minor version. Use a patch of {minor(running[name])}."
            )
    return versions


def _check_etcd(version: str, lenient: bool, problems: Problems) -> None:
    oldest = catalogue.OLDEST_ETCD.get(minor(version))
    if oldest and numbers(version) >= numbers(oldest):
        return
    supported = ", ".join(f"{name} from {first}" for name, first in catalogue.OLDEST_ETCD.items())
    sentence = f"etcd_version is {version}, which is not supported. Supported are {supported}."
    if lenient:
        problems.warn(sentence)
    else:
        problems.refuse(f"{sentence} To go on regardless, set etcd_skip_version_check.")
