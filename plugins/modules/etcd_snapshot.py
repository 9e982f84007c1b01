#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: etcd_snapshot
short_description: Save a verified etcd snapshot, or restore one to a data directory
version_added: 0.1.0
description:
  - With O(state=saved), takes a snapshot from the first healthy member among O(endpoints). The file gets its name
    only after its SHA-256 trailer and C(etcdutl snapshot status) have passed, so a failed run leaves O(path) as it was.
  - With O(state=restored), verifies O(path) in the same way and makes O(data_dir) a member of a new cluster.
    The data that was there is set aside inside O(data_dir) and never deleted.
  - Works with any etcd cluster. It neither stops nor starts etcd, and refuses a data directory that is in use.
author: The keelson.k8s maintainers (!UNKNOWN)
requirements:
  - C(etcdutl) 3.5.10 or later on the host, and C(etcdctl) to save
attributes:
  check_mode:
    description: Finds a healthy member, or verifies the snapshot and the data directory, and writes nothing.
    support: full
  diff_mode:
    description: Shows where a snapshot or a data directory comes from, never what it holds.
    support: full
options:
  state:
    description: Whether to write O(path) from a cluster, or O(data_dir) from O(path).
    type: str
    choices: [saved, restored]
    default: saved
  path:
    description: The snapshot's file on the host. It is saved with mode 0600, and missing directories with 0700.
    type: path
    required: true
  endpoints:
    description:
      - Client URLs, tried in order when saving.
      - A member is healthy if it votes and can confirm a read with a quorum. A full quota is no obstacle.
    type: list
    elements: str
    default: ["https://127.0.0.1:2379"]
  ca_cert:
    description: File of the CA that signed the members' serving certificates.
    type: path
  client_cert:
    description: File of the client certificate.
    type: path
  client_key:
    description: File of the client certificate's key.
    type: path
  overwrite:
    description: When saving, whether to replace a file at O(path). If not, that file is verified and kept.
    type: bool
    default: true
  data_dir:
    description:
      - The member's data directory. Required to restore.
      - It may be missing, and it may be a mount point. Only its C(member) directory is replaced.
    type: path
  name:
    description: The restored member's name. Required to restore.
    type: str
  peer_urls:
    description: The peer URLs that the restored member advertises. Required to restore.
    type: list
    elements: str
  initial_cluster:
    description:
      - Every member of the new cluster, as C(name=peer URL). The same on all members.
      - By default, this member alone.
    type: list
    elements: str
  initial_cluster_token:
    description:
      - Names this restore. Required to restore, and the same on all members.
      - Choose a new one for each restore. It gives the cluster a new identity, which keeps out members with old data.
      - A data directory made from the same snapshot with the same token, members and O(bump_revision) is left alone,
        even if it has been written to since. So an interrupted restore can be run again.
    type: str
  bump_revision:
    description:
      - Added to the snapshot's revision, with all earlier revisions marked compacted, so that clients such as
        Kubernetes' controllers drop their caches. The same on all members. V(0) does neither.
      - The sum must pass every revision that clients have seen. To restore one snapshot a second time, raise it.
    type: int
    default: 1000000000
  owner:
    description: Name of the user who is to own the saved file, or the data directory and the restored data.
    type: str
  group:
    description: Name of the group that is to own them.
    type: str
  etcdctl:
    description: The C(etcdctl) program, by path or by its name in E(PATH).
    type: path
    default: etcdctl
  etcdutl:
    description: The C(etcdutl) program, by path or by its name in E(PATH).
    type: path
    default: etcdutl
notes:
  - A snapshot of a Kubernetes cluster holds its Secrets, but neither its CAs nor its encryption keys.
    The playbook C(keelson.k8s.etcd_backup) saves them together.
  - A snapshot taken under a full quota restores with the alarm on. Clear it with C(etcdctl alarm disarm).
seealso:
  - name: etcd disaster recovery
    description: Upstream's account of snapshots and restores.
    link: https://etcd.io/docs/v3.6/op-guide/recovery/
"""

EXAMPLES = r"""
- name: Save a snapshot from whichever member is healthy
  keelson.k8s.etcd_snapshot:
    path: /var/backups/etcd/snapshot.db
    endpoints: [https://10.0.0.1:2379, https://10.0.0.2:2379, https://10.0.0.3:2379]
    ca_cert: /etc/kubernetes/pki/etcd/ca.crt
    client_cert: /etc/kubernetes/pki/etcd/healthcheck-client.crt
    client_key: /etc/kubernetes/pki/etcd/healthcheck-client.key

- name: Restore it on each member, after all have been stopped
  keelson.k8s.etcd_snapshot:
    state: restored
    path: /var/backups/etcd/snapshot.db
    data_dir: /var/lib/etcd
    name: "{{ inventory_hostname }}"
    peer_urls: ["https://{{ ip }}:2380"]
    initial_cluster:
      - etcd1=https://10.0.0.1:2380
      - etcd2=https://10.0.0.2:2380
      - etcd3=https://10.0.0.3:2380
    initial_cluster_token: first-restore
    owner: etcd
    group: etcd
"""

RETURN = r"""
endpoint:
  description: The member that the snapshot was, or would be, taken from.
  returned: when a snapshot is saved
  type: str
  sample: https://10.0.0.2:2379
revision:
  description: The snapshot's revision, before any bump. When saving in check mode, the member's.
  returned: success
  type: int
  sample: 48213
size:
  description: The snapshot's size in bytes. When saving in check mode, that of the member's database.
  returned: success
  type: int
  sample: 4812832
sha256:
  description: The digest of the whole file.
  returned: success, except when saving in check mode
  type: str
total_keys:
  description: The number of keys, as C(etcdutl snapshot status) counts them.
  returned: success, except when saving in check mode
  type: int
  sample: 912
set_aside:
  description: Where the old data now lies. Null if none was moved.
  returned: when O(state=restored)
  type: str
  sample: /var/lib/etcd/member.set-aside-20260301T101500Z
"""

import os
from dataclasses import asdict
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.etcd import snapshot
from ..module_utils.etcd.ctl import Etcdctl


def save(params: dict[str, Any], check: bool) -> dict[str, Any]:
    path = params["path"]
    if os.path.exists(path) and not params["overwrite"]:
        return {"changed": False, **asdict(snapshot.verify(params["etcdutl"], path))}
    before = f"a file of {os.path.getsize(path)} bytes\n" if os.path.exists(path) else ""
    ctl = Etcdctl(
        params["etcdctl"], params["endpoints"], params["ca_cert"], params["client_cert"], params["client_key"]
    )
    if check:
        endpoint, status = snapshot.check_save(ctl, path, params["owner"], params["group"])
        facts = {"revision": status.revision, "size": status.db_size}
    else:
        endpoint, saved = snapshot.save(ctl, params["etcdutl"], path, params["owner"], params["group"])
        facts = asdict(saved)
    after = f"a snapshot of {endpoint} at revision {facts['revision']}\n"
    return {"changed": True, "endpoint": endpoint, **facts, "diff": {"before": before, "after": after}}


def restore(params: dict[str, Any], check: bool) -> dict[str, Any]:
    members = params["initial_cluster"] or [f"{params['name']}={url}" for url in params["peer_urls"]]
    membership = snapshot.Membership(
        params["name"], params["peer_urls"], ",".join(members), params["initial_cluster_token"], params["bump_revision"]
    )
    return snapshot.restore(
        params["etcdutl"], params["path"], params["data_dir"], membership, params["owner"], params["group"], check
    )


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "state": {"type": "str", "choices": ["saved", "restored"], "default": "saved"},
            "path": {"type": "path", "required": True},
            "endpoints": {"type": "list", "elements": "str", "default": ["https://127.0.0.1:2379"]},
            "ca_cert": {"type": "path"},
            "client_cert": {"type": "path"},
            "client_key": {"type": "path", "no_log": False},
            "overwrite": {"type": "bool", "default": True},
            "data_dir": {"type": "path"},
            "name": {"type": "str"},
            "peer_urls": {"type": "list", "elements": "str"},
            "initial_cluster": {"type": "list", "elements": "str"},
            "initial_cluster_token": {"type": "str", "no_log": False},
            "bump_revision": {"type": "int", "default": 1000000000},
            "owner": {"type": "str"},
            "group": {"type": "str"},
            "etcdctl": {"type": "path", "default": "etcdctl"},
            "etcdutl": {"type": "path", "default": "etcdutl"},
        },
        required_if=[("state", "restored", ("data_dir", "name", "peer_urls", "initial_cluster_token"))],
        required_together=[("client_cert", "client_key")],
        supports_check_mode=True,
    )
    work = save if module.params["state"] == "saved" else restore
    entry.report(module, lambda: work(module.params, module.check_mode))


if __name__ == "__main__":
    main()
