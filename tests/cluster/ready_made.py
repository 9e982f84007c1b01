"""A working cluster for a test: built once, and after that booted from a copy of its disks."""

import hashlib
import shlex
import time
from pathlib import Path

from lab import CHECKOUT, copies, layout
from tests.cluster.site import eventually

OLD = {"kube_version": "1.33.4", "etcd_version": "3.5.16"}
COPY_SECONDS = 4 * 3600
ELECTED = ("kube-controller-manager", "kube-scheduler")
ASK_DNS = """\
import socket, sys
name = b"".join(bytes([len(label)]) + label for label in b"kubernetes.default.svc.cluster.local.".split(b"."))
with socket.socket(type=socket.SOCK_DGRAM) as client:
    client.settimeout(1)
    client.sendto(bytes.fromhex("0001 0100 0001 0000 0000 0000") + name + bytes.fromhex("0001 0001"), (sys.argv[1], 53))
    print(int.from_bytes(client.recv(512)[6:8]))
"""


def discard_if_stale():
    """Copies must hold what today's code would install. In old ones, timers are overdue and certificates have aged."""
    stamp = layout.COPIES / f"code-{_digest_of_code()}"
    if not stamp.exists() or time.time() - stamp.stat().st_mtime > COPY_SECONDS:
        copies.discard()
        layout.COPIES.mkdir(mode=0o700)
        stamp.touch()


def _digest_of_code():
    digest = hashlib.sha256(Path(__file__).read_bytes())
    for path in sorted(
        path for folder in ("lab", "playbooks", "plugins", "roles") for path in (CHECKOUT / folder).rglob("*")
    ):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(bytes(path) + path.read_bytes())
    return digest.hexdigest()[:16]


def provide(site, name, settings=None, **topology):
    groups = layout.Topology(**topology).groups()
    servers = groups["kube_control_plane"]
    nodes = sorted({*servers, *groups["kube_node"]})
    copy = copies.find(name)
    if not copy:
        site.boot(**topology).play(**(settings or {}))
        # Or each host would make its first backup in the midst of some test.
        for host in servers:
            site.on(host, "systemctl start keelson-backup && rm -r /var/backups/keelson")
        # Or every boot would wait for the old leaders' terms to run out.
        for host in servers:
            site.on(host, f"systemctl stop {' '.join(ELECTED)}")
        site.kubectl("delete", "leases", "--namespace=kube-system", *ELECTED)
        copy = copies.take(name, nodes)
    booted = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    site.boot(copy=copy, **topology)
    _wait_until_working(site, nodes, booted)


def _wait_until_working(site, nodes, booted):
    """At first the API tells how things were when the copy was taken."""

    def pods_run_again():
        for pod in site.get("pods", "--all-namespaces")["items"]:
            running = [each["state"].get("running", {}) for each in pod["status"].get("containerStatuses", ())]
            started = min((each.get("startedAt", "") for each in running), default="")
            conditions = {each["type"]: each["status"] for each in pod["status"].get("conditions", ())}
            assert started >= booted and conditions.get("Ready") == "True", pod["status"]
        return True

    eventually("the pods to run again", pods_run_again, 180)
    eventually("the nodes to be Ready", lambda: site.ready_nodes() == set(nodes))
    dns = site.get("services", "--namespace=kube-system", "--selector=k8s-app=kube-dns")["items"][0]["spec"]
    ask = shlex.join(["python3", "-c", ASK_DNS, dns["clusterIP"]])
    for node in nodes:
        eventually(f"DNS to answer on {node}", lambda node=node: site.on(node, ask) == "1")
