"""The API server's files on who is let in, what may run, and what is audited, with the flags that name them."""

from __future__ import annotations

from typing import Any

import yaml

from ...module_utils import layout
from ...module_utils.host.part import File
from ...module_utils.pki import pem
from .. import catalogue
from ..cluster.spec import Cluster, Host
from ..problems import Problems
from ..settings.access import AccessSettings
from . import formats

AUDIT_LOG = "/var/log/kubernetes/audit.log"
HEALTH = ("/healthz", "/livez", "/readyz")
CLUSTER_INFO = "/api/v1/namespaces/kube-public/configmaps/cluster-info"
# Their pods need the host.
EXEMPT = ("kube-system", "local-path-storage")
WRITES = ["create", "update", "patch", "delete", "deletecollection"]
# The first rule that matches counts. No body is logged but those of changes to RBAC, so no Secret's is.
AUDIT_RULES: list[dict[str, Any]] = [
    {"level": "None", "nonResourceURLs": ["/healthz*", "/livez*", "/readyz*", "/version", "/metrics"]},
    {"level": "Metadata", "resources": [{"group": "", "resources": ["secrets", "serviceaccounts/token"]}]},
    {
        "level": "None",
        "resources": [
            {"group": "coordination.k8s.io", "resources": ["leases"]},
            *({"group": group, "resources": ["events"]} for group in ("", "events.k8s.io")),
        ],
    },
    {"level": "None", "verbs": ["get", "list", "watch"], "userGroups": ["system:nodes"]},
    {"level": "None", "users": ["system:apiserver"]},
    {
        "level": "None",
        "verbs": ["get", "list", "watch"],
        "users": ["system:kube-controller-manager", "system:kube-scheduler"],
    },
    {"level": "Request", "verbs": WRITES, "resources": [{"group": "rbac.authorization.k8s.io"}]},
    {"level": "Metadata"},
]


def check(cluster: Cluster, problems: Problems) -> None:
    settings = cluster.settings
    if settings.kube_oidc_auth and not (settings.kube_oidc_url and settings.kube_oidc_client_id):
        problems.refuse(
            "kube_oidc_auth is true. Set kube_oidc_url and kube_oidc_client_id too.", setting="kube_oidc_auth"
        )
    if settings.kube_oidc_ca and not pem.blocks(settings.kube_oidc_ca.decode(errors="replace"), pem.CERTIFICATE):
        problems.refuse("kube_oidc_ca holds no certificate. Give the PEM text, or {src: FILE}.", setting="kube_oidc_ca")
    if settings.kube_audit_policy and not _is_policy(settings.kube_audit_policy):
        problems.refuse(
            "kube_audit_policy is no audit Policy with rules. Give its YAML as text, or {src: FILE}.",
            setting="kube_audit_policy",
        )
    for host in cluster.control_plane:
        if flags := _own_authentication(host):
            said = f"kube_apiserver_extra_args has {flags[0]}, which rules out the built-in authentication file"
            if settings.kube_oidc_auth:
                problems.refuse(
                    f"{said}. Take it out, or set kube_oidc_auth to false.",
                    host.name,
                    setting="kube_apiserver_extra_args",
                )
            elif flags[0].startswith("oidc-"):
                problems.warn(f"{said}, so anonymous access is not limited. Use kube_oidc_auth instead.", host.name)


def of(cluster: Cluster, host: Host, group: str) -> tuple[formats.Flags, list[File]]:
    """`group` may read the files."""
    settings = host.settings
    flags: dict[str, str | int] = {}
    contents: dict[str, str | bytes] = {}
    if not _own_authentication(host):
        contents["authentication-config"] = formats.as_yaml(_authentication(cluster, settings))
    if pod_security := _pod_security(settings):
        contents["admission-control-config-file"] = formats.as_yaml(pod_security)
    if settings.kubernetes_audit:
        policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"]}
        contents["audit-policy-file"] = settings.kube_audit_policy or formats.as_yaml({**policy, "rules": AUDIT_RULES})
        flags = {
            "audit-log-path": AUDIT_LOG,
            "audit-log-maxsize": settings.audit_log_maxsize,
            "audit-log-maxbackup": settings.audit_log_maxbackups,
            "audit-log-maxage": settings.audit_log_maxage,
        }
    paths = {flag: f"{layout.KUBERNETES}/{flag.removesuffix('-file')}.yaml" for flag in contents}
    return {**flags, **paths}, [formats.file(paths[flag], content, 0o640, group) for flag, content in contents.items()]


def _own_authentication(host: Host) -> list[str]:
    given = host.settings.kube_apiserver_extra_args
    return sorted(f for f in given if f in ("anonymous-auth", "authentication-config") or f.startswith("oidc-"))


def _authentication(cluster: Cluster, settings: AccessSettings) -> dict[str, Any]:
    version = "v1" if catalogue.numbers(cluster.versions["kubernetes"]) >= (1, 34) else "v1beta1"
    paths = [*HEALTH, *([CLUSTER_INFO] if settings.kube_bootstrap_token else [])]
    return {
        "apiVersion": f"apiserver.config.k8s.io/{version}",
        "kind": "AuthenticationConfiguration",
        "anonymous": {"enabled": True, "conditions": [{"path": path} for path in paths]},
        "jwt": [_provider(settings)] if settings.kube_oidc_auth else [],
    }


def _provider(settings: AccessSettings) -> dict[str, Any]:
    claims = {
        "username": (settings.kube_oidc_username_claim, settings.kube_oidc_username_prefix),
        "groups": (settings.kube_oidc_groups_claim, settings.kube_oidc_groups_prefix),
    }
    issuer = {"url": settings.kube_oidc_url, "audiences": [settings.kube_oidc_client_id]}
    if settings.kube_oidc_ca:
        issuer["certificateAuthority"] = settings.kube_oidc_ca.decode(errors="replace")
    mappings = {
        name: {"claim": claim, "prefix": "" if prefix == "-" else prefix}
        for name, (claim, prefix) in claims.items()
        if claim
    }
    return {"issuer": issuer, "claimMappings": mappings}


def _pod_security(settings: AccessSettings) -> dict[str, Any] | None:
    levels = {
        "enforce": settings.kube_pod_security_default_enforce,
        "warn": settings.kube_pod_security_default_warn,
        "audit": settings.kube_pod_security_default_audit,
    }
    if set(levels.values()) == {"privileged"} and not settings.kube_pod_security_exemptions_namespaces:
        return None
    configuration = {
        "apiVersion": "pod-security.admission.config.k8s.io/v1",
        "kind": "PodSecurityConfiguration",
        "defaults": levels,
        "exemptions": {"namespaces": sorted({*EXEMPT, *settings.kube_pod_security_exemptions_namespaces})},
    }
    return {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AdmissionConfiguration",
        "plugins": [{"name": "PodSecurity", "configuration": configuration}],
    }


def _is_policy(content: bytes) -> bool:
    try:
        policy = yaml.safe_load(content)
    except yaml.YAMLError:
        return False
    return isinstance(policy, dict) and policy.get("kind") == "Policy" and bool(policy.get("rules"))
