#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: certificate
short_description: Keep a CA, a certificate or a kubeconfig valid
version_added: 0.1.0
description:
  - Makes a private key on the host, and for it a CA, a server or client certificate, or a kubeconfig.
    A CA on the same host signs the certificate, or it signs itself.
  - Issues again when the subject, the SANs, the usages, the issuer or the remaining life call for it, and says which
    in RV(reasons). The key is kept, so one rename replaces the certificate and no reader sees half a pair.
  - A CA is renewed with its own key and name, so what it has signed stays valid. It is never replaced.
    If its files are unreadable, do not match each other or have another subject or issuer, the task fails.
  - If an intermediate CA signs, it follows the certificate in O(path), as do the intermediates above it in O(ca_path).
    So a server can send the file as it is, and clients need only trust the root.
  - Validity starts five minutes in the past.
author: The keelson.k8s maintainers (!UNKNOWN)
requirements:
  - cryptography 3.4 or later, on the host
attributes:
  check_mode:
    description: Gives the reasons and changes nothing. The CA and the owner need not exist yet.
    support: full
  diff_mode:
    description: Shows the certificate's public properties, never a key.
    support: full
options:
  kind:
    description: What to keep at O(path).
    type: str
    choices:
      ca: A certificate authority. It is a root, or with O(ca_path) an intermediate.
      leaf: A server or client certificate.
      kubeconfig: A kubeconfig with CA, client certificate and key embedded. Any other file at O(path) is replaced.
    default: leaf
  path:
    description: The certificate or kubeconfig. Missing directories are made.
    type: path
    required: true
  key_path:
    description: The private key. The default is O(path) with the extension C(.key). A kubeconfig has no key file.
    type: path
    aliases: [privatekey_path]
  common_name:
    description: The subject's common name, at most 64 bytes. Kubernetes takes it as the user's name.
    type: str
    required: true
  organizations:
    description: The subject's organizations. Kubernetes takes them as the user's groups.
    type: list
    elements: str
    default: []
  sans:
    description:
      - Subject alternative names, DNS names and IP addresses mixed, with or without the prefixes C(DNS:) and C(IP:).
        Order and case do not matter.
      - With none, a leaf that may be a server gets O(common_name), if that is a DNS name or an IP address.
        Clients look only here for a server's name.
    aliases: [subject_alt_name]
    type: list
    elements: str
    default: []
  usages:
    description:
      - The sides of a TLS connection that the certificate may take.
      - With none, a leaf is not restricted to a side, and a kubeconfig gets V(client).
    type: list
    elements: str
    choices: [server, client]
    default: []
  ca_path:
    description:
      - The certificate of the CA that signs. Required unless O(kind=ca) or O(self_signed=true).
      - If the file holds several, the one that belongs to O(ca_key_path) signs, and a kubeconfig trusts them all.
    type: path
    aliases: [ownca_path]
  ca_key_path:
    description: The CA's key, without a passphrase. The default is O(ca_path) with the extension C(.key).
    type: path
    aliases: [ownca_privatekey_path]
  self_signed:
    description: Sign a leaf with its own key. Clients then have to trust the certificate itself, anew at each renewal.
    type: bool
    default: false
  lifetime:
    description:
      - How long a new certificate lasts, as numbers with the units C(s), C(m), C(h), C(d) or C(y), such as V(90d)
        or V(1h30m). The default is V(10y) for a CA and V(365d) otherwise.
      - A change takes effect at the next issue.
    type: str
  renew_before:
    description: Issue again when no more than this is left, written like O(lifetime). The default is a third of it.
    type: str
  key_type:
    description: The type of a new key. A key that exists is kept, whatever its type.
    type: str
    choices: [ecdsa-p256, rsa-2048, rsa-4096]
    default: ecdsa-p256
  owner:
    description: The name of the user who owns the files. Without it, a file belongs to the user who wrote it.
    type: str
  group:
    description: The name of the files' group.
    type: str
  mode:
    description:
      - The permissions of O(path), such as V("0640") or V(u=rw,g=r,o=). They do not apply to O(key_path).
      - The default is V("0644") for a certificate and V("0600") for a kubeconfig.
    type: raw
  key_mode:
    description: The permissions of O(key_path), written like O(mode). The default is V("0600").
    type: raw
  server:
    description: The API server's URL. Required for O(kind=kubeconfig).
    type: str
  cluster_name:
    description: The cluster's name in a kubeconfig. The default is V(kubernetes).
    type: str
  user_name:
    description: The user's name in a kubeconfig. The default is O(common_name).
    type: str
"""

EXAMPLES = r"""
- name: Keep a CA
  keelson.k8s.certificate:
    kind: ca
    path: /etc/registry/ca.crt
    common_name: registry-ca

- name: Keep a server certificate
  keelson.k8s.certificate:
    path: /etc/registry/server.crt
    common_name: registry
    sans: [registry.example.com, 192.0.2.10]
    usages: [server]
    ca_path: /etc/registry/ca.crt
    lifetime: 90d
    renew_before: 30d
    owner: registry

- name: Keep an intermediate CA
  keelson.k8s.certificate:
    kind: ca
    path: /etc/registry/issuing.crt
    common_name: registry-issuing-ca
    ca_path: /etc/registry/ca.crt
    lifetime: 3y

- name: Keep a self-signed certificate for one name, with a key that the server's group can read
  keelson.k8s.certificate:
    path: /etc/wiki/server.crt
    common_name: wiki.example.com
    self_signed: true
    group: www-data
    key_mode: "0640"

- name: Keep a kubeconfig for a backup job
  keelson.k8s.certificate:
    kind: kubeconfig
    path: /etc/backup/kubeconfig
    common_name: backup
    ca_path: /etc/kubernetes/pki/ca.crt
    server: https://192.0.2.1:6443
    lifetime: 30d
"""

RETURN = r"""
reasons:
  description: Why something changed. Empty if nothing did.
  returned: success
  type: list
  elements: str
  sample: ["the SANs are [a.example.com], not [a.example.com, b.example.com]"]
certificate:
  description:
    - The certificate's public properties. In check mode, those that can be foreseen.
    - A kubeconfig adds C(server), C(cluster_name) and C(user_name).
  returned: success
  type: dict
  contains:
    common_name: {description: The subject's common name., type: str}
    organizations: {description: The subject's organizations., type: list, elements: str}
    sans: {description: The subject alternative names., type: list, elements: str}
    usages: {description: The extended key usages., type: list, elements: str}
    issuer: {description: The issuer's name., type: str, sample: CN=registry-ca}
    not_after: {description: The end of validity., type: str, sample: "2030-01-01T00:00:00Z"}
    sha256: {description: The fingerprint., type: str}
"""

import dataclasses
import importlib.util
import os
import re
import stat
from contextlib import suppress
from typing import Any

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.common import respawn

from ..module_utils import entry
from ..module_utils.errors import Failure
from ..module_utils.pki import certificate


def permissions(option: str, given: Any, usual: int) -> int:
    """As Ansible's file modules take them. A symbolic mode starts from the usual one."""
    mode = usual if given is None else given
    if isinstance(mode, str):
        with suppress(ValueError):
            file = os.stat_result((stat.S_IFREG | usual, *[0] * 9))
            is_octal = re.fullmatch("(0o)?[0-7]+", mode)
            mode = int(mode, 8) if is_octal else AnsibleModule._symbolic_mode_to_octal(file, mode)
    if isinstance(mode, bool) or not isinstance(mode, int) or not 0 <= mode <= 0o777:
        raise Failure(f'{option} is {given!r}. Give octal digits in quotes, such as "0640", or u=rw,g=r,o=.')
    return mode


def request_of(params: dict[str, Any]) -> certificate.Request:
    kind = params["kind"]
    lifetime = certificate.seconds(params["lifetime"] or ("10y" if kind == "ca" else "365d"))
    settled: dict[str, Any] = {
        "lifetime": lifetime,
        "renew_before": certificate.seconds(params["renew_before"]) if params["renew_before"] else lifetime // 3,
        "mode": permissions("mode", params["mode"], 0o600 if kind == "kubeconfig" else 0o644),
        "key_mode": None if params["key_mode"] is None else permissions("key_mode", params["key_mode"], 0o600),
        "with_chain": kind != "kubeconfig",
    }
    may_serve = kind == "leaf" and "server" in (params["usages"] or ["server"])
    if may_serve and not params["sans"] and (name := certificate.as_san(params["common_name"])):
        settled["sans"] = [name]
    # Ansible leaves the aliases among the parameters.
    known = {field.name for field in dataclasses.fields(certificate.Request)}
    return certificate.Request(**{name: value for name, value in {**params, **settled}.items() if name in known})


def keep(params: dict[str, Any], check: bool) -> dict[str, Any]:
    request = request_of(params)
    outcome = certificate.ensure(request, check)
    nameless = f"No client will match {request.path} to a host: its common_name is no host name. Give it sans."
    return {
        **({"cautions": [nameless]} if "server" in request.usages and not request.sans else {}),
        "changed": outcome.changed,
        "reasons": outcome.reasons,
        "certificate": outcome.after,
        "diff": {"before": outcome.before, "after": outcome.after},
    }


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "kind": {"type": "str", "choices": list(certificate.KINDS), "default": "leaf"},
            "path": {"type": "path", "required": True},
            "key_path": {"type": "path", "aliases": ["privatekey_path"]},
            "common_name": {"type": "str", "required": True},
            "organizations": {"type": "list", "elements": "str", "default": []},
            "sans": {"type": "list", "elements": "str", "default": [], "aliases": ["subject_alt_name"]},
            "usages": {"type": "list", "elements": "str", "choices": ["server", "client"], "default": []},
            "ca_path": {"type": "path", "aliases": ["ownca_path"]},
            "ca_key_path": {"type": "path", "aliases": ["ownca_privatekey_path"]},
            "self_signed": {"type": "bool", "default": False},
            "lifetime": {"type": "str"},
            "renew_before": {"type": "str"},
            "key_type": {"type": "str", "choices": list(certificate.KEY_TYPES), "default": "ecdsa-p256"},
            "owner": {"type": "str"},
            "group": {"type": "str"},
            "mode": {"type": "raw"},
            "key_mode": {"type": "raw", "no_log": False},
            "server": {"type": "str"},
            "cluster_name": {"type": "str"},
            "user_name": {"type": "str"},
        },
        supports_check_mode=True,
    )
    # Ansible takes the newest Python, and the distribution packages the library for its own.
    is_lacking = not (importlib.util.find_spec("cryptography") or respawn.has_respawned())
    if is_lacking and (interpreter := respawn.probe_interpreters_for_module(["/usr/bin/python3"], "cryptography")):
        respawn.respawn_module(interpreter)
    entry.report(module, lambda: keep(module.params, module.check_mode))


if __name__ == "__main__":
    main()
