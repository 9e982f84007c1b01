"""Who may use the API, what it admits, and what it audits."""

from __future__ import annotations

import base64
import json
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

import yaml

from ....module_utils import layout
from .. import access, kinds
from ..kinds import Kind, boolean, integer, list_of
from ..parser import Values
from .verdicts import (
    Name,
    control_plane_file,
    detail,
    doubtful,
    folded,
    given,
    go_duration,
    honoured,
    into,
    refused,
    word,
)

FLAGS, ADMISSION, AUTHENTICATION = (
    f"kube_apiserver_{what}" for what in ("extra_args", "admission_config", "authentication_config")
)
CONFIG_VERSION = "apiserver.config.k8s.io/v1"
SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/ssl/certs/ca-bundle.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
)
# A query may be part of a webhook's address, and so may a login or a last slash.
webhook_url = kinds.matching("URL", r"https?://\S+", "Give a URL that starts with https:// or http://.")
_limit = kinds.record(
    "limit",
    {
        "type": kinds.matching(
            "type", "Server|Namespace|User|SourceAndObject", "Use Server, Namespace, User or SourceAndObject."
        ),
        **dict.fromkeys(("qps", "burst"), integer(1, 2**31 - 1)),
        "cache_size": integer(0, 2**31 - 1),
    },
    *("type", "qps", "burst"),
)
_policy_version = kinds.matching("version", r"latest|v1\.[0-9]+", "Give latest, or a minor such as v1.34.", True)


@kinds.kind("rules")
def _rules(value: Any) -> list[dict[str, Any]]:
    try:
        rules = yaml.safe_load(value) if isinstance(value, str) else value
    except yaml.YAMLError:
        rules = None
    if not isinstance(rules, list) or not all(isinstance(rule, dict) and "level" in rule for rule in rules):
        raise ValueError("Give a YAML list of audit rules, each with its level.")
    return rules


@kinds.kind("base64")
def _encoded(value: Any) -> bytes:
    try:
        return base64.b64decode("".join(word.parse(value).split()), validate=True)
    except ValueError:
        raise ValueError("Give the PEM file in base64.") from None


def _switch(words: str, effect: Callable[[Values], Values]) -> Name:
    return honoured(boolean, words, lambda on, values: effect(values) if on else {})


def _webhook(flag: str, cluster: dict[str, Any]) -> Values:
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "webhook", "cluster": cluster}],
        "users": [{"name": "webhook", "user": {}}],
        "contexts": [{"name": "webhook", "context": {"cluster": "webhook", "user": "webhook"}}],
        "current-context": "webhook",
    }
    return control_plane_file(FLAGS, flag, config)


def _server(prefix: str, values: Values) -> dict[str, Any]:
    if f"{prefix}_url" not in values:
        raise ValueError(f"Set {prefix}_url too.")
    unchecked = values.get(f"{prefix}_url_skip_tls_verify", False)
    ca = values.get(f"{prefix}_ca_data")
    if ca and unchecked:
        raise ValueError(f"Set {prefix}_ca_data or {prefix}_url_skip_tls_verify, not both.")
    trust = {"certificate-authority-data": base64.b64encode(ca).decode()} if ca else {}
    return {"server": values[f"{prefix}_url"], "insecure-skip-tls-verify": unchecked, **trust}


def _audit_webhook(values: Values) -> Values:
    # Kubespray's default is a placeholder, in a domain that is somebody else's.
    if "audit_webhook_server_url" not in values:
        raise ValueError("Set audit_webhook_server_url too.")
    server = {"server": values["audit_webhook_server_url"], **values.get("audit_webhook_server_extra_args", {})}
    if "insecure-skip-tls-verify" in server:
        server["insecure-skip-tls-verify"] = boolean.parse(server["insecure-skip-tls-verify"])
    found = _webhook("audit-webhook-config-file", server)
    options = [
        "mode",
        *(("batch_max_size", "batch_max_wait") if given("audit_webhook_mode", values) == "batch" else ()),
    ]
    for name in (f"audit_webhook_{option}" for option in options):
        found[FLAGS][name.replace("_", "-")] = [str(given(name, values))]
    return found


def _audit_log(_: Any, values: Values) -> Values:
    """Kubespray's path is one in a container, whose directory is mounted from the host."""
    inner, directory = given("audit_log_path", values), PurePosixPath(given("audit_log_hostpath", values))
    if inner != "-" and not directory.is_relative_to(layout.API_LOGS):
        raise ValueError(f"The API server can write only below {layout.API_LOGS}. Mount the disk for the log there.")
    return {FLAGS: {"audit-log-path": [inner if inner == "-" else str(directory / PurePosixPath(inner).name)]}}


def _audit_policy(rules: list[dict[str, Any]], _: Values) -> Values:
    policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}
    return {"kube_audit_policy": json.dumps(policy, indent=2, default=str).encode()} if rules else {}


def _anonymous(_: Any, values: Values) -> Values:
    if not values.get("kube_api_anonymous_auth", True):
        return {AUTHENTICATION: {"anonymous": {"enabled": False}}}
    if values.get("remove_anonymous_access") and values.get("kube_bootstrap_token"):
        return {AUTHENTICATION: {"anonymous": {"conditions": [{"path": path} for path in access.HEALTH]}}}
    return {}


def _authentication(values: Values) -> Values:
    anonymous = values.get("kube_apiserver_authentication_config_anonymous")
    return {
        AUTHENTICATION: {
            "jwt": values.get("kube_apiserver_authentication_config_jwt", []),
            **({"anonymous": {"conditions": None, **anonymous}} if anonymous else {}),
        }
    }


def _oidc_ca_file(path: str, values: Values) -> Values:
    if path not in SYSTEM_BUNDLES and values.keys().isdisjoint(("kube_oidc_ca", "kube_oidc_ca_cert")):
        raise ValueError("The CA is not read from the hosts. Set kube_oidc_ca to its PEM text, or to {src: FILE}.")
    return {}


def _require_usual(authorizers: list[str]) -> None:
    if not {"Node", "RBAC"} <= set(authorizers) <= {"Node", "RBAC", "Webhook"}:
        raise ValueError("Kubelets and add-ons need Node and RBAC. Give those two, and besides them only Webhook.")


def _modes(modes: list[str], values: Values) -> Values:
    if values.get("kube_apiserver_use_authorization_config_file"):
        return {}
    _require_usual(modes)
    has_own = "authorization-webhook-config-file" in values.get(FLAGS, {})
    if "Webhook" in modes and not (values.get("kube_webhook_authorization") or has_own):
        raise ValueError("Set kube_webhook_authorization and kube_webhook_authorization_url too.")
    return {FLAGS: {"authorization-mode": [",".join(modes)]}}


def _authorization_webhook(values: Values) -> Values:
    has_file = values.get("kube_apiserver_use_authorization_config_file")
    modes = values.get(FLAGS, {}).get("authorization-mode") or values.get("authorization_modes", [])
    if has_file:
        raise ValueError("Describe the webhook in kube_apiserver_authorization_config_authorizers instead.")
    if "Webhook" not in ",".join(modes):
        raise ValueError("Add Webhook to authorization_modes.")
    return _webhook("authorization-webhook-config-file", _server("kube_webhook_authorization", values))


def _authorization(values: Values) -> Values:
    authorizers = given("kube_apiserver_authorization_config_authorizers", values)
    _require_usual([str(each.get("type")) for each in authorizers])
    carried = [f"{layout.EXTRA}/{name}" for name in values.get("kube_control_plane_extra_files", ())]
    for each in (each for each in authorizers if each["type"] == "Webhook"):
        connection = kinds.mapping.parse(kinds.mapping.parse(each.get("webhook") or {}).get("connectionInfo") or {})
        if connection.get("kubeConfigFile") not in carried:
            raise ValueError(
                f"Put the webhook's kubeconfig in kube_control_plane_extra_files, and name it as {layout.EXTRA}/NAME."
            )
    config = {"apiVersion": CONFIG_VERSION, "kind": "AuthorizationConfiguration", "authorizers": authorizers}
    found = control_plane_file(FLAGS, "authorization-config", config)
    found[FLAGS]["authorization-mode"] = []
    return found


def _disabled_plugins(plugins: list[str], values: Values) -> Values:
    for plugin in {"NodeRestriction", *values.get("kube_apiserver_enable_admission_plugins", ())}.intersection(plugins):
        raise ValueError(f"{plugin} is switched on too. Take it out of this list.")
    return {FLAGS: {"disable-admission-plugins": [",".join(plugins)]}} if plugins else {}


def _rate_limits(limits: dict[str, dict[str, Any]], _: Values) -> Values:
    listed = [{key.replace("_size", "Size"): value for key, value in each.items()} for each in limits.values()]
    return {ADMISSION: {"EventRateLimit": {"limits": listed}}} if listed else {}


def _pod_security(_: Values) -> Values:
    names = (f"kube_pod_security_default_{mode}" for mode in ("enforce", "audit", "warn"))
    return {name: given(name, {}) for name in names}


def _admission(*path: str, kind: Kind[Any]) -> Name:
    name = into(ADMISSION, *path, kind=kind)
    return honoured(kind, name.words, lambda value, values: name.effect(value, values) if value else {})


def _other_algorithm(algorithm: str, _: Values) -> bool:
    if algorithm == "kms":
        raise ValueError("The key lies on the control-plane hosts. To choose it yourself, set kube_encryption_key.")
    return algorithm != "secretbox"


NAMES = {
    "kube_api_anonymous_auth": honoured(
        boolean, "False lets no anonymous request in. True opens the health endpoints alone.", _anonymous
    ),
    "remove_anonymous_access": honoured(
        boolean, "`cluster-info` is closed, even while `kube_bootstrap_token` is set.", _anonymous
    ),
    "kube_oidc_ca_cert": into("kube_oidc_ca", kind=_encoded),
    "kube_oidc_ca_file": honoured(
        word, "The system's bundle is the default. Any other file needs `kube_oidc_ca`.", _oidc_ca_file, per_host=True
    ),
    "kube_apiserver_use_authentication_config_file": _switch(f"Fills `{AUTHENTICATION}`.", _authentication),
    **{
        f"kube_apiserver_authentication_config_{part}": detail(kind, "kube_apiserver_use_authentication_config_file")
        for part, kind in (("jwt", list_of(kinds.mapping)), ("anonymous", kinds.mapping), ("api_version", word))
    },
    "kube_webhook_token_auth": _switch(
        "The webhook is asked about tokens.",
        lambda values: _webhook("authentication-token-webhook-config-file", _server("kube_webhook_token_auth", values)),
    ),
    "kube_webhook_token_auth_ca_data": detail(_encoded, "kube_webhook_token_auth"),
    "kube_webhook_authorization": _switch("The webhook is asked about requests.", _authorization_webhook),
    **{
        f"{switch}_{part}": detail(kind, switch)
        for switch in ("kube_webhook_token_auth", "kube_webhook_authorization")
        for part, kind in (("url", webhook_url), ("url_skip_tls_verify", boolean))
    },
    "authorization_modes": honoured(list_of(word), "`Node` and `RBAC`, with or without `Webhook`.", _modes),
    "kube_apiserver_use_authorization_config_file": _switch("The same authorizers, from a file.", _authorization),
    **{
        f"kube_apiserver_authorization_config_{part}": detail(kind, "kube_apiserver_use_authorization_config_file")
        for part, kind in (("authorizers", list_of(kinds.mapping)), ("api_version", word))
    },
    **refused("There is no file of static tokens. Use `kube_users`, or OIDC.", "kube_token_auth kube_basic_auth"),
    "audit_log_path": honoured(
        word, "The log gets this file's name, in `audit_log_hostpath`. `-` is the journal.", _audit_log, per_host=True
    ),
    "audit_log_hostpath": honoured(
        kinds.host_path, f"It must lie below `{layout.API_LOGS}`.", _audit_log, per_host=True
    ),
    "audit_policy_custom_rules": honoured(_rules, "Becomes `kube_audit_policy`.", _audit_policy),
    "kubernetes_audit_webhook": _switch("Audit events go to the webhook too.", _audit_webhook),
    **{
        f"audit_webhook_{part}": detail(kind, "kubernetes_audit_webhook")
        for part, kind in {
            "server_url": webhook_url,
            "server_extra_args": kinds.mapping,
            "mode": kinds.choice("batch", "blocking", "blocking-strict"),
            "batch_max_size": integer(1),
            "batch_max_wait": go_duration,
        }.items()
    },
    "kube_apiserver_disable_admission_plugins": honoured(
        list_of(word), "Any but `NodeRestriction`.", _disabled_plugins
    ),
    **{
        f"kube_apiserver_admission_{part}": honoured(
            kind, "Each plugin gets the configuration that is given.", lambda *_: {}
        )
        for part, kind in (("control_config_file", boolean), ("plugins_needs_configuration", list_of(word)))
    },
    "kube_apiserver_admission_event_rate_limits": honoured(
        kinds.mapping_of(word, _limit), f"Becomes `EventRateLimit.limits` in `{ADMISSION}`.", _rate_limits
    ),
    "kube_apiserver_admission_plugins_podnodeselector_default_node_selector": _admission(
        "PodNodeSelector", "podNodeSelectorPluginConfig", "clusterDefaultNodeSelector", kind=word
    ),
    "kube_resource_quota_limited_resources": _admission(
        "ResourceQuota", "limitedResources", kind=list_of(kinds.mapping)
    ),
    "kube_pod_security_use_default": _switch(
        "Levels that are not set become `baseline` to enforce, and `restricted` to warn and audit.", _pod_security
    ),
    **{
        f"kube_pod_security_default_{mode}_version": _admission(
            "PodSecurity", "defaults", f"{mode}-version", kind=_policy_version
        )
        for mode in ("enforce", "audit", "warn")
    },
    **{
        f"kube_pod_security_exemptions_{part}": _admission("PodSecurity", "exemptions", key, kind=list_of(word))
        for part, key in (("usernames", "usernames"), ("runtime_class_names", "runtimeClasses"))
    },
    **refused(
        "Kubernetes has no PodSecurityPolicy. Set `kube_pod_security_default_enforce`.", "podsecuritypolicy_enabled"
    ),
    "kube_encryption_algorithm": doubtful(
        folded, "Secrets are encrypted with secretbox. `kms` is refused.", _other_algorithm
    ),
    **refused(
        "Only Secrets are encrypted. For the rest, encrypt the disk of `etcd_data_dir`.", "kube_encryption_resources"
    ),
    **refused("Give the key in base64, as `kube_encryption_key`.", "kube_encrypt_token"),
}
