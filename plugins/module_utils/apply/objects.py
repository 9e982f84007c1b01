"""What identifies a Kubernetes object, and the order in which kinds depend on each other."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

# An annotation on the members of a set, and a label on its record.
SET = "keelson.k8s/set"
Object = dict[str, Any]

NAMESPACE = ("", "Namespace")
SECRET = ("", "Secret")
CRD = ("apiextensions.k8s.io", "CustomResourceDefinition")
JOB = ("batch", "Job")
CLAIM = ("", "PersistentVolumeClaim")
VOLUME = ("", "PersistentVolume")
WORKLOADS = {("apps", "Deployment"), ("apps", "DaemonSet"), ("apps", "StatefulSet")}

# Kubernetes' own groups that have a dot, as every custom group must.
DOTTED_GROUPS = {
    f"{name}.k8s.io"
    for name in (
        *("admissionregistration", "apiextensions", "apiregistration", "certificates", "coordination", "discovery"),
        *("events", "flowcontrol.apiserver", "networking", "node", "rbac.authorization", "resource", "scheduling"),
        "storage",
    )
}
# Only for tidy names and manifests: kubectl drops the namespace of any other kind that has none.
CLUSTER_KINDS = {
    *("APIService", "CSIDriver", "ClusterRole", "ClusterRoleBinding", "CustomResourceDefinition", "IngressClass"),
    *("MutatingWebhookConfiguration", "Namespace", "Node", "PersistentVolume", "PriorityClass", "RuntimeClass"),
    *("StorageClass", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"),
    "ValidatingWebhookConfiguration",
}

# The stages of applying. Removal goes through them backwards.
FOUNDATION, SUPPORT, ORDINARY, HOOK, DEPENDENT = STAGES = range(5)


class Key(NamedTuple):
    """An object is the same in every version of its group."""

    group: str
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


def kind_of(item: Object) -> tuple[str, str]:
    return item["apiVersion"].rpartition("/")[0], item["kind"]


def key(item: Object) -> Key:
    return Key(*kind_of(item), item["metadata"].get("namespace") or "", item["metadata"]["name"])


def by_key(items: Iterable[Object]) -> dict[Key, Object]:
    return {key(item): item for item in items}


def counterparts(asked: Iterable[Object], answers: Iterable[Object]) -> dict[Key, Object]:
    """The server's objects under the keys that were asked for, which may have a namespace too many."""
    found = by_key(answers)
    pairs = ((each, found.get(each) or found.get(each._replace(namespace=""))) for each in map(key, asked))
    return {each: answer for each, answer in pairs if answer}


def reference(api_version: str, kind: str, namespace: str, name: str) -> Object:
    metadata = {"name": name, "namespace": namespace} if namespace else {"name": name}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}


def reference_to(item: Object) -> Object:
    return reference(item["apiVersion"], *key(item)[1:])


def dig(item: Any, *path: str) -> Any:
    """The value at `path`, or None."""
    for name in path:
        item = item.get(name) if isinstance(item, dict) else None
    return item


def condition(item: Object, name: str) -> Object:
    return next((each for each in dig(item, "status", "conditions") or () if each["type"] == name), {})


def holds(item: Object, name: str) -> bool:
    return condition(item, name).get("status") == "True"


def annotate(holder: Object, name: str, value: str) -> None:
    metadata = holder["metadata"] = holder.get("metadata") or {}
    metadata["annotations"] = {**(metadata.get("annotations") or {}), name: value}


def is_custom(item: Object) -> bool:
    group = kind_of(item)[0]
    return "." in group and group not in DOTTED_GROUPS


def defined_kind(crd: Object) -> tuple[str, str]:
    return dig(crd, "spec", "group"), dig(crd, "spec", "names", "kind")


def stage(item: Object) -> int:
    if kind_of(item) in (NAMESPACE, CRD):
        return FOUNDATION
    if is_custom(item) or item["kind"] == "Pod":
        return DEPENDENT
    if kind_of(item)[0] in ("admissionregistration.k8s.io", "apiregistration.k8s.io"):
        return HOOK
    # A pod must not start before the configuration that its digest stands for.
    return ORDINARY if kind_of(item)[0] in ("apps", "batch") or item["kind"] == "Ingress" else SUPPORT
