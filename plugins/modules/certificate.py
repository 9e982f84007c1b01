#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: certificate
short_description: Keep a CA, a certificate or a kubeconfig valid
version_added: 0.1.0
description:
  - Makes a private key on the host, and for it a self-signed CA, a certificate signed by a CA on the same host,
    or a kubeconfig that holds such a certificate.
  - Issues again when the subject, the SANs, the usages, the issuer or the remaining life call for it, and says which
    in RV(reasons). The key is kept, so one rename replaces the certificate and no reader sees half a pair.
  - A CA is renewed with its own key and name, so what it has signed stays valid. It is never replaced.
    If its files are unreadable, do not match each other or have another subject, the task fails.
  - Keys and kubeconfigs get mode 0600, certificates 0644. Validity starts five minutes in the past.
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
      ca: A self-signed certificate authority.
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
    description: Subject alternative names, DNS names and IP addresses mixed. Order and case do not matter.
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
      - The certificate of the CA that signs. Required unless O(kind=ca).
      - If the file holds several, the one that belongs to O(ca_key_path) signs, and a kubeconfig trusts them all.
    type: path
  ca_key_path:
    description: The CA's key, without a passphrase. The default is O(ca_path) with the extension C(.key).
    type: path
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

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.pki import certificate


def keep(params: dict[str, Any], check: bool) -> dict[str, Any]:
    lifetime = certificate.seconds(params["lifetime"] or ("10y" if params["kind"] == "ca" else "365d"))
    renew_before = certificate.seconds(params["renew_before"]) if params["renew_before"] else lifetime // 3
    request = certificate.Request(**{**params, "lifetime": lifetime, "renew_before": renew_before})
    outcome = certificate.ensure(request, check)
    return {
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
            "key_path": {"type": "path"},
            "common_name": {"type": "str", "required": True},
            "organizations": {"type": "list", "elements": "str", "default": []},
            "sans": {"type": "list", "elements": "str", "default": []},
            "usages": {"type": "list", "elements": "str", "choices": ["server", "client"], "default": []},
            "ca_path": {"type": "path"},
            "ca_key_path": {"type": "path"},
            "lifetime": {"type": "str"},
            "renew_before": {"type": "str"},
            "key_type": {"type": "str", "choices": list(certificate.KEY_TYPES), "default": "ecdsa-p256"},
            "owner": {"type": "str"},
            "group": {"type": "str"},
            "server": {"type": "str"},
            "cluster_name": {"type": "str"},
            "user_name": {"type": "str"},
        },
        supports_check_mode=True,
    )
    entry.report(module, lambda: keep(module.params, module.check_mode))


if __name__ == "__main__":
    main()
