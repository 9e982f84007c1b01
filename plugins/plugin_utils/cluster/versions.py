"""The version of each component: the one given, else the one that runs, else the catalogue's."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .. import catalogue, lock
from ..catalogue import minor, minors_between, numbers
from ..problems import Problems

# Among the versions, that of the collection.
RELEASE = "keelson"


def setting_of(component: str) -> str:
    return f"{'kube' if component == 'kubernetes' else component}_version"


def chosen(values: Mapping[str, Any], running: Mapping[str, str], problems: Problems) -> dict[str, str]:
    kubernetes = values.get("kube_version") or running.get("kubernetes") or catalogue.DEFAULT_KUBERNETES
    if minor(kubernetes) not in catalogue.COMPANIONS:
        problems.refuse(
            f"kube_version is {kubernetes}. Use a patch of {', '.join(catalogue.COMPANIONS)}.", setting="kube_version"
        )
        kubernetes = running.get("kubernetes") or catalogue.DEFAULT_KUBERNETES
    companions = catalogue.COMPANIONS[minor(kubernetes)]
    kept = {**companions, **catalogue.TOOLS, **running}
    if minors_between(running.get("kubernetes", kubernetes), kubernetes) > 0:
        kept.update({name: new for name, new in companions.items() if _follows(name, kept[name], new)})
    versions = {name: values.get(setting_of(name)) or kept[name] for name in (*companions, *catalogue.TOOLS)}
    versions["kubernetes"] = kubernetes
    _check_etcd(versions["etcd"], bool(values.get("etcd_skip_version_check")), problems)
    if numbers(versions["containerd"]) < catalogue.OLDEST_CONTAINERD:
        problems.refuse(
            f"containerd_version is {versions['containerd']}. Use 2.1 or later.", setting="containerd_version"
        )
    versions[RELEASE] = release = lock.release()
    if numbers(running.get(RELEASE, release)) > numbers(release):
        problems.refuse(
            f"This is release {release} of keelson.k8s, but {running[RELEASE]} has already changed the cluster, "
            "and an older one would undo its work. Update your checkout or the installed collection.",
            setting=RELEASE,
        )
    return versions


def _follows(component: str, old: str, new: str) -> bool:
    """Whether an unset version moves with Kubernetes. etcd stays if it cannot take the step."""
    if component == "etcd" and minor(old) != minor(new):
        return minors_between(old, new) == 1 and numbers(old) >= numbers(catalogue.ETCD_UPGRADES_FROM[minor(new)])
    return numbers(old) < numbers(new)


def _check_etcd(version: str, lenient: bool, problems: Problems) -> None:
    oldest = catalogue.OLDEST_ETCD.get(minor(version))
    if oldest and numbers(version) >= numbers(oldest):
        return
    supported = ", ".join(f"{name} from {first}" for name, first in catalogue.OLDEST_ETCD.items())
    sentence = f"etcd_version is {version}, which is not supported. Supported are {supported}."
    if lenient:
        problems.warn(sentence)
    else:
        problems.refuse(f"{sentence} To go on regardless, set etcd_skip_version_check.", setting="etcd_version")
