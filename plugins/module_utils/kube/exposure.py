"""The service accounts whose tokens a person can get. Such a token outlives the person's own access."""

from __future__ import annotations

from collections.abc import Collection

from .api import Api

REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
TOKEN = {"verb": "create", "resource": "serviceaccounts", "subresource": "token"}
WORKLOADS = {
    "": ("pods", "replicationcontrollers"),
    "apps": ("deployments", "replicasets", "statefulsets", "daemonsets"),
    "batch": ("jobs", "cronjobs"),
}
# Besides asking for one: a Secret can hold a token, and a pod runs as any account of its namespace.
WAYS = (
    TOKEN,
    *({"verb": verb, "resource": "secrets"} for verb in ("get", "list")),
    {"verb": "create", "resource": "pods", "subresource": "exec"},
    *(
        {"verb": verb, "group": group, "resource": resource}
        for verb in ("create", "patch", "update")
        for group, resources in WORKLOADS.items()
        for resource in resources
    ),
)


def caution(api: Api, name: str, identity: str, bound_in: Collection[str]) -> str:
    """Empty if there are none. `bound_in` has the namespaces of their bindings, and "" for a cluster-wide one."""

    def may(namespace: str, action: dict[str, str]) -> bool:
        spec = {"user": identity, "resourceAttributes": {"namespace": namespace, **action}}
        return bool(api.insist("POST", REVIEWS, {"spec": spec})["status"]["allowed"])

    if "" in bound_in and any(may("", way) for way in WAYS):
        return (
            f"{name} could have made tokens for every service account of the cluster, and those stay valid. "
            "To end them, run the playbook rotate_ca with -e rotate_only=service-account."
        )
    accounts = []
    for namespace in sorted(set(bound_in) - {""}):
        found = api.insist("GET", f"/api/v1/namespaces/{namespace}/serviceaccounts")["items"]
        has_all = any(may(namespace, way) for way in WAYS)
        names = (each["metadata"]["name"] for each in found)
        accounts += [f"{namespace}/{each}" for each in names if has_all or may(namespace, {**TOKEN, "name": each})]
    if not accounts:
        return ""
    return (
        f"{name} could have made tokens for these service accounts, and those stay valid: {', '.join(accounts)}. "
        "To end an account's tokens, delete it and make it again."
    )
