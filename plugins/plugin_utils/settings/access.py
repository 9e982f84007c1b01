"""The settings of who may use the API, what they may run, and what is logged of it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from . import kinds
from .declaration import setting
from .kinds import boolean, integer, kind, list_of, matching, text
from .pki import lifetime

ADMIN = "admin"
HEALTH = ("/healthz", "/livez", "/readyz")
namespace = matching("namespace", r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", "Give a namespace's name.", True)
user_name = matching("name", r"[a-z0-9][a-z0-9._@-]{0,42}", "Give a name of at most 43 of a-z, 0-9 and ._@-.", True)
role_name = matching("role", r"\w[\w.:-]{0,150}", "Give the name of a ClusterRole, such as view or edit.")
level = kinds.choice("privileged", "baseline", "restricted")
quota_name = matching(
    "resource",
    r"((requests|limits)\.)?(cpu|memory|ephemeral-storage)|requests\.storage|(requests\.)?hugepages-\w+|"
    r"[a-z0-9.-]+/\w[\w.-]*|pods|services(\.loadbalancers|\.nodeports)?|persistentvolumeclaims|secrets|configmaps|"
    "replicationcontrollers|resourcequotas",
    "Name what a ResourceQuota can limit, such as cpu, memory, limits.memory, requests.storage, pods, "
    "persistentvolumeclaims, services.loadbalancers or count/jobs.batch.",
)
cores = matching("cores", r"[0-9]*\.?[0-9]+|[0-9]+m", "Give cores, such as 4, 0.5 or 500m.")
size = matching("size", r"0|[0-9]*\.?[0-9]+([KMGTPE]i|[kMGTPE])", "Give a size with a unit, such as 512Mi or 8Gi.")


def _fields(value: Any, first: str, *others: str) -> dict[str, Any]:
    """A bare word stands for the first."""
    given = value if isinstance(value, dict) else {first: value}
    if unknown := sorted(set(given) - {first, *others}):
        raise ValueError(f"There is no field {unknown[0]}. The fields are {', '.join((first, *others))}.")
    return {name: given.get(name) for name in (first, *others)}


@kind("role")
def role(value: Any) -> dict[str, str]:
    given = _fields(value, "role", "namespace")
    return {"role": role_name.parse(given["role"]), "namespace": _namespace(given)}


def _namespace(given: dict[str, Any]) -> str:
    if isinstance(given["namespace"], bool):
        raise ValueError("Give a namespace's name, not true or false.")
    return "" if given["namespace"] in (None, "") else namespace.parse(given["namespace"])


@kind("quota")
def quota(value: Any) -> dict[str, str]:
    """A ResourceQuota's `hard`. Requests and limits may also be nested, as a container's are."""
    flat = {}
    for name, given in kinds.mapping.parse(value).items():
        is_nested = name in ("requests", "limits") and isinstance(given, dict)
        flat.update({f"{name}.{inner}": amount for inner, amount in given.items()} if is_nested else {name: given})
    hard = {}
    for name, given in flat.items():
        amount = (
            cores if name.endswith("cpu") else size if re.search("(memory|storage)$|hugepages-", name) else integer()
        )
        try:
            resource = quota_name.parse(name)
            hard[resource] = str(amount.parse(given))
        except ValueError as remedy:
            raise ValueError(f"Its quota has {name}: {given}. {remedy}") from None
    return hard


@kind("list of users")
def users(value: Any) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for entry in list_of(kinds.anything).parse(value):
        given = _fields(entry, "name", "namespace", "roles", "quota", "lifetime")
        name = user_name.parse(given["name"])
        if name in found or name == ADMIN:
            raise ValueError(f"The name {name} is taken. Give each user another.")
        try:
            found[name] = {
                "namespace": _namespace(given),
                "roles": list_of(role).parse(given["roles"] or []),
                "quota": quota.parse(given["quota"] or {}),
                "lifetime": lifetime.parse(given["lifetime"] or "90d"),
            }
        except ValueError as remedy:
            raise ValueError(f"At {name}: {remedy}") from None
        if not (found[name]["namespace"] or found[name]["roles"]):
            raise ValueError(f"Give {name} a namespace or roles.")
        _check_quota(name, found)
    return found


def _check_quota(name: str, found: dict[str, dict[str, Any]]) -> None:
    own, hard = found[name]["namespace"], found[name]["quota"]
    if hard and not own:
        raise ValueError(f"A quota is for a person's own namespace. Give {name} one.")
    for other, user in found.items():
        if hard and user["namespace"] == own and user["quota"] not in ({}, hard):
            raise ValueError(f"{other} and {name} share the namespace {own}. Give only one of them a quota.")


@dataclass(frozen=True)
class AccessSettings:
    kube_users: dict[str, dict[str, Any]] = setting(
        users, [], "People, each with `name`, `namespace` or `roles`, `quota` and `lifetime`. See docs/users.md."
    )
    kube_bootstrap_token: str | None = setting(
        matching("token", r"[a-z0-9]{6}\.[a-z0-9]{16}", "Give 6 and 16 of a-z and 0-9, joined by a dot."),
        None,
        "A join token that does not expire, for nodes made by other means.",
        secret=True,
    )
    kube_oidc_auth: bool = setting(boolean, False, "Accept the ID tokens of an OpenID Connect provider.")
    kube_oidc_url: str | None = setting(
        matching(
            "URL", r"https://[^\s@?#]+", "Give the issuer as its tokens name it: a URL that starts with https://."
        ),
        None,
        "The provider's issuer URL.",
    )
    kube_oidc_client_id: str | None = setting(text, None, "The audience that tokens must name.")
    kube_oidc_ca: bytes | None = setting(kinds.content, None, "The provider's CA, in PEM. Unset, it is the system's.")
    kube_oidc_username_claim: str = setting(text, "sub", "The claim that names the user.")
    kube_oidc_username_prefix: str = setting(text, "oidc:", "Put before the user's name; `-` for nothing.")
    kube_oidc_groups_claim: str | None = setting(text, None, "The claim that lists the user's groups.")
    kube_oidc_groups_prefix: str = setting(text, "oidc:", "Put before each group's name; `-` for nothing.")
    kube_apiserver_authentication_config: dict[str, Any] = setting(
        kinds.mapping, {}, "Merged into the AuthenticationConfiguration: `jwt` for several providers, say."
    )
    kube_apiserver_admission_config: dict[str, dict[str, Any]] = setting(
        kinds.mapping_of(matching("plugin", r"\w+", "Give the name of an admission plugin."), kinds.mapping),
        {},
        "The configuration of admission plugins, by name. See docs/security.md.",
    )
    kubernetes_audit: bool = setting(boolean, True, "Write an audit log to `/var/log/kubernetes/audit.log`.")
    kube_audit_policy: bytes | None = setting(kinds.content, None, "An audit Policy that replaces the built-in one.")
    audit_log_maxsize: int = setting(integer(1), 100, "Megabytes at which the audit log is rotated.")
    audit_log_maxbackups: int = setting(integer(1), 10, "How many rotated audit logs are kept.")
    audit_log_maxage: int = setting(integer(1), 30, "For how many days they are kept.")
    kube_pod_security_default_enforce: str = setting(
        level, "privileged", "The Pod Security level that a namespace without a label of its own enforces."
    )
    kube_pod_security_default_warn: str = setting(level, "privileged", "The level at which it warns.")
    kube_pod_security_default_audit: str = setting(level, "privileged", "The level at which it audits.")
    kube_pod_security_exemptions_namespaces: list[str] = setting(
        list_of(namespace), [], "Exempt from all levels, besides `kube-system` and `local-path-storage`."
    )
