"""A working cluster for a test: built once, and after that booted from a copy of its disks."""

import shlex
import time

from lab import copies, layout
from tests.cluster.site import eventually

OLD = {"kube_version": "1.33.4", "etcd_version": "3.5.16"}
ELECTED = ("kube-controller-manager", "kube-scheduler")
ASK_DNS = """\
import socket, sys
name = b"".join(bytes([len(label)]) + label for label in b"kubernetes.default.svc.cluster.local.".split(b"."))
with socket.socket(type=socket.SOCK_DGRAM) as client:
    client.settimeout(1)
    client.sendto(bytes.fromhex("0001 0100 0001 0000 0000 0000") + name + bytes.fromhex("0001 0001"), (sys.argv[1], 53))
    print(int.from_bytes(client.recv(512)[6:8]))
"""


def provide(site, name, needed_again, settings=None, **topology):
    """A copy costs one more boot, so it is taken only if it is `needed_again`."""
    groups = layout.Topology(**topology).groups()
    servers = groups["kube_control_plane"]
    nodes = sorted({*servers, *groups["kube_node"]})
    copy = copies.find(name)
    if not copy:
        site.boot(**topology).play(**(settings or {}))
        if not needed_again:
            return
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
