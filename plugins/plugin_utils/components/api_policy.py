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
from ..settings.access import HEALTH, AccessSettings
from ..settings.parser import merged
from . import formats

AUDIT_LOG = f"{layout.API_LOGS}/audit.log"
CLUSTER_INFO = "/api/v1/namespaces/kube-public/configmaps/cluster-info"
# Their pods need the host.
EXEMPT = ("kube-system", "local-path-storage")
ADMISSION_FLAG = "admission-control-config-file"
# The kind of each plugin's configuration, which an operator need not spell out.
PLUGIN_KINDS = {
    "EventRateLimit": ("eventratelimit.admission.k8s.io/v1alpha1", "Configuration"),
    "PodSecurity": ("pod-security.admission.config.k8s.io/v1", "PodSecurityConfiguration"),
    "ResourceQuota": ("apiserver.config.k8s.io/v1", "ResourceQuotaConfiguration"),
    **dict.fromkeys(
        ("MutatingAdmissionWebhook", "ValidatingAdmissionWebhook"),
        ("apiserver.config.k8s.io/v1", "WebhookAdmissionConfiguration"),
    ),
}
# The API server does not start with one of these plugins unless its configuration has the key.
REQUIRED_KEYS = {"EventRateLimit": "limits", "ImagePolicyWebhook": "imagePolicy"}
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
    has_providers = "jwt" in settings.kube_apiserver_authentication_config
    if settings.kube_oidc_auth and not has_providers and not (settings.kube_oidc_url and settings.kube_oidc_client_id):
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
        _check_admission(host, problems)
        if flags := _own_authentication(host):
            said = f"kube_apiserver_extra_args has {flags[0]}, which rules out the built-in authentication file"
            if settings.kube_oidc_auth or has_providers:
                other = "kube_apiserver_authentication_config" if has_providers else "set kube_oidc_auth to false"
                problems.refuse(
                    f"{said}. Take it out, or {other}.",
                    host.name,
                    setting="kube_apiserver_extra_args",
                )
            elif flags[0].startswith("oidc-") and not _bars_anonymous(settings):
                problems.warn(f"{said}, so anonymous access is not limited. Use kube_oidc_auth instead.", host.name)


def _check_admission(host: Host, problems: Problems) -> None:
    settings, setting = host.settings, "kube_apiserver_admission_config"
    flags = settings.kube_apiserver_extra_args
    if flags.get(ADMISSION_FLAG):
        if plugins := _plugins(settings):
            problems.warn(
                f"kube_apiserver_extra_args has {ADMISSION_FLAG}, so the settings for {' and '.join(plugins)} have no "
                f"effect. Move that file's content to {setting}.",
                host.name,
            )
        return
    enabled = flags.get("enable-admission-plugins", settings.kube_apiserver_enable_admission_plugins)
    for plugin in sorted(REQUIRED_KEYS.keys() & set(",".join(enabled).split(","))):
        if not settings.kube_apiserver_admission_config.get(plugin, {}).get(REQUIRED_KEYS[plugin]):
            problems.refuse(
                f"The admission plugin {plugin} is on, and the API server would not start without its configuration. "
                f"Set {plugin}.{REQUIRED_KEYS[plugin]} in {setting}.",
                setting=setting,
            )


def of(cluster: Cluster, host: Host, group: str) -> tuple[formats.Flags, list[File]]:
    """`group` may read the files."""
    settings, given = host.settings, host.settings.kube_apiserver_extra_args
    flags: dict[str, str | int] = {}
    contents: dict[str, str | bytes] = {}
    if not _own_authentication(host):
        contents["authentication-config"] = formats.as_yaml(_authentication(cluster, settings))
    elif _bars_anonymous(settings) and "authentication-config" not in given:
        flags["anonymous-auth"] = "false"
    if plugins := _plugins(settings):
        listed = [{"name": name, "configuration": configuration} for name, configuration in plugins.items()]
        admission = {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration", "plugins": listed}
        contents[ADMISSION_FLAG] = formats.as_yaml(admission)
    if settings.kubernetes_audit or ("audit-webhook-config-file" in given and "audit-policy-file" not in given):
        policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"]}
        contents["audit-policy-file"] = settings.kube_audit_policy or formats.as_yaml({**policy, "rules": AUDIT_RULES})
    if settings.kubernetes_audit:
        flags |= {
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


def _bars_anonymous(settings: AccessSettings) -> bool:
    anonymous = settings.kube_apiserver_authentication_config.get("anonymous")
    return isinstance(anonymous, dict) and anonymous.get("enabled") is False


def _authentication(cluster: Cluster, settings: AccessSettings) -> dict[str, Any]:
    version = "v1" if catalogue.numbers(cluster.versions["kubernetes"]) >= (1, 34) else "v1beta1"
    paths = [*HEALTH, *([CLUSTER_INFO] if settings.kube_bootstrap_token else [])]
    limited = {"enabled": True, "conditions": [{"path": path} for path in paths]}
    ours = {
        "apiVersion": f"apiserver.config.k8s.io/{version}",
        "kind": "AuthenticationConfiguration",
        "anonymous": {"enabled": False} if _bars_anonymous(settings) else limited,
        "jwt": [_provider(settings)] if settings.kube_oidc_auth else [],
    }
    return merged(ours, settings.kube_apiserver_authentication_config)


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


def _plugins(settings: AccessSettings) -> dict[str, Any]:
    """The configuration of each admission plugin that has one."""
    levels = {
        "enforce": settings.kube_pod_security_default_enforce,
        "warn": settings.kube_pod_security_default_warn,
        "audit": settings.kube_pod_security_default_audit,
    }
    exempt, given = settings.kube_pod_security_exemptions_namespaces, settings.kube_apiserver_admission_config
    ours: dict[str, Any] = {}
    if set(levels.values()) != {"privileged"} or exempt or "PodSecurity" in given:
        ours["PodSecurity"] = {"defaults": levels, "exemptions": {"namespaces": sorted({*EXEMPT, *exempt})}}
    return {
        name: {**dict(zip(("apiVersion", "kind"), PLUGIN_KINDS.get(name, ()), strict=False)), **configuration}
        for name, configuration in sorted(merged(ours, given).items())
    }


def _is_policy(content: bytes) -> bool:
    try:
        policy = yaml.safe_load(content)
    except yaml.YAMLError:
        return False
    return isinstance(policy, dict) and policy.get("kind") == "Policy" and bool(policy.get("rules"))
