"""Kubeconfigs on the controller: a file of their own, or entries among the operator's others."""

from __future__ import annotations

import base64
import json
import time
from collections.abc import Mapping
from typing import Any

import yaml

from ...module_utils.errors import Failure
from ...module_utils.pki.kubeconfig import Kubeconfig

Config = dict[str, Any]
SECTIONS = {"clusters": "cluster", "users": "user", "contexts": "context"}
# Says of an entry which cluster it was written for.
EXTENSION = "keelson.k8s"
CERTIFICATE = "client-certificate-data"


def build(issued: Kubeconfig, servers: Mapping[str, str], person: str = "", namespace: str = "") -> Config:
    """The first server is the current one. Without `person` it is the admin's."""
    current, prefix = next(iter(servers)), f"{person}@" if person else ""
    user, ca = f"{person or 'admin'}@{current}", _encoded(issued.ca)
    context = {"user": user, **({"namespace": namespace} if namespace else {})}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [
            {"name": name, "cluster": {"server": url, "certificate-authority-data": ca}}
            for name, url in servers.items()
        ],
        "users": [
            {"name": user, "user": {CERTIFICATE: _encoded(issued.certificate), "client-key-data": _encoded(issued.key)}}
        ],
        "contexts": [{"name": prefix + name, "context": {"cluster": name, **context}} for name in servers],
        "current-context": prefix + current,
    }


def dumps(config: Config) -> bytes:
    return json.dumps(config, indent=2).encode() + b"\n"


def loads(content: bytes, path: str) -> Config:
    try:
        config = yaml.safe_load(content) or {}
        if all(isinstance(entry["name"], str) for section in SECTIONS for entry in config.get(section) or ()):
            return dict(config)
    except (yaml.YAMLError, AttributeError, KeyError, TypeError):
        pass
    raise Failure(f"{path} is no kubeconfig, and was left as it is. Mend it, or name another file in kubeconfig_path.")


def keep_fresh_credentials(ours: Config, held: Config) -> None:
    """Each call issues a person's certificate anew. The one that is there stays for two thirds of its life."""
    from ...module_utils.pki import x509

    (user,) = ours["users"]
    found = next((entry.get("user") or {} for entry in held.get("users") or () if entry["name"] == user["name"]), {})
    pair = x509.parse_certificates(
        b"".join(base64.b64decode(each.get(CERTIFICATE, "")) for each in (found, user["user"]))
    )
    if len(pair) == 2:
        (start, end), (new_start, new_end) = map(x509.validity, pair)
        alike = len({(each.subject, each.issuer) for each in pair}) == 1 and end - start == new_end - new_start
        authorities = x509.parse_certificates(
            base64.b64decode(ours["clusters"][0]["cluster"]["certificate-authority-data"])
        )
        signers = [[x509.is_issued_by(each, ca) for ca in authorities] for each in pair]
        if (
            alike
            and signers[0] == signers[1]
            and end.timestamp() - time.time() > (new_end.timestamp() - time.time()) / 3
        ):
            user["user"].update({name: found.get(name) for name in user["user"]})


def refuse_to_lose(held: Config, ours: Config, path: str) -> None:
    if others := {each["name"] for each in held.get("users") or ()} - {each["name"] for each in ours["users"]}:
        raise Failure(
            f"{path} holds the credentials of {min(others)}, and was left as it is. "
            "Pass -e kubeconfig_merge=true, or name another file."
        )


def merged(held: Config, ours: Config, cluster_id: str, path: str) -> Config:
    mark = {"name": EXTENSION, "extension": {"cluster-id": cluster_id}}
    result = {**ours, **held, "current-context": held.get("current-context") or ours["current-context"]}
    for section, field in SECTIONS.items():
        entries = result[section] = list(held.get(section) or ())
        for entry in ours[section]:
            place = next((number for number, each in enumerate(entries) if each["name"] == entry["name"]), len(entries))
            before = (entries[place].get(field) or {}) if place < len(entries) else {"extensions": [mark]}
            if mark not in (before.get("extensions") or ()):
                raise Failure(
                    f"{path} has a {field} named {entry['name']} that this playbook did not write for this cluster, "
                    f"and was left as it is. Rename it, or remove it with `kubectl config delete-{field}`."
                )
            # The namespace that somebody has chosen since stays.
            chosen = {name: before[name] for name in ("namespace",) if name in before}
            entries[place : place + 1] = [{**entry, field: {**before, **entry[field], **chosen}}]
    return result


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()
