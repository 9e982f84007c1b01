"""What a cluster's users notice while a test works on it."""

import base64
import collections
import contextlib
import dataclasses
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from lab import layout, network
from tests.cluster.site import BUSYBOX

NAME = "traffic"
LABELS = {"app": NAME}
SELECTOR = f"--selector=app={NAME}"
LEDGERS = [f"{NAME}-{number}" for number in range(32)]
PAUSE_SECONDS = 5
# What the API server answers when etcd before 3.5.18 stops under a request.
CUT_OFF = re.compile("rpc error: .* (missing HTTP content-type|server closed the stream without sending trailers)")


@dataclasses.dataclass(frozen=True)
class Counts:
    writes_acknowledged: int
    writes_failed_at_first: int
    writes_not_mended_by_a_retry: int
    writes_lost: int
    reads: int
    reads_resent: int  # they met their kept-alive connection as the server closed it
    reads_at_a_leader_change: int  # etcd ended them, and they were sent once more
    reads_failed: int
    reads_cut_off: int  # those of the failed that an old etcd ended as it stopped
    calls: int
    calls_failed: int

    def __str__(self):
        return ", ".join(f"{name.replace('_', ' ')}: {count}" for name, count in vars(self).items())


class Traffic:
    """Writes and reads the way that a node's kubelet goes, and calls to a replicated Service, ten a second each.

    The clients use the network of the node `through`, which may be drained but must not lose power.
    `counts` and `failures` are there once the block has ended.
    """

    def __init__(self, site, through="w1", kubeconfig=layout.KUBECONFIG):
        self.site, self.through, self.kubeconfig = site, through, kubeconfig

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            kinds = "deployments,replicasets,pods,services,poddisruptionbudgets,configmaps"
            stack.callback(self.site.kubectl, "delete", kinds, SELECTOR, "--now", "--timeout=60s", status=None)
            self.site.apply(*_objects())
            self.site.kubectl("rollout", "status", f"deployment/{NAME}", "--timeout=150s")
            command = self._command(Path(stack.enter_context(tempfile.TemporaryDirectory())))
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            self._clients = stack.enter_context(subprocess.Popen(command, text=True, **pipes))
            stack.callback(self._clients.kill)
            first = self._clients.stdout.readline()
            assert first == "\n", first + self._clients.communicate(timeout=60)[0]
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, raised, *_):
        with self._cleanup:
            output, _ = self._clients.communicate(timeout=60)
            if raised:
                print(f"Traffic until the failure: {output[-4000:]}")
                return
            assert self._clients.returncode == 0, output
            self._count(json.loads(output))

    def assert_unharmed(self, old_members=0):
        """A write may fail if its one retry succeeds, and one read for each member older than 3.5.18 that stopped."""
        counts = self.counts
        reads_failed = counts.reads_failed - min(counts.reads_cut_off, old_members)
        harm = counts.writes_not_mended_by_a_retry + counts.writes_lost + reads_failed + counts.calls_failed
        assert not harm, "\n".join([str(counts), *self.failures])

    def _command(self, directory):
        config = json.loads(
            self.site.kubectl(
                f"--kubeconfig={self.kubeconfig}", "config", "view", "--minify", "--flatten", "--output=json"
            )
        )
        cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        authority, identity = directory / "ca.crt", directory / "identity.pem"
        authority.write_bytes(base64.b64decode(cluster["certificate-authority-data"]))
        identity.write_bytes(
            b"\n".join(base64.b64decode(user[f"client-{part}-data"]) for part in ("certificate", "key"))
        )
        kubeconfig = self.site.on(self.through, "grep server /etc/kubernetes/kubelet.conf")
        server = re.findall(r"https://([\w.:]+)", kubeconfig)[0]
        service = self.site.get("service", NAME)["spec"]["clusterIP"]
        ledgers = [f"/api/v1/namespaces/default/configmaps/{name}" for name in LEDGERS]
        python = ("nsenter", f"--net={network.namespace(self.through)}", sys.executable, "-I")
        return [*python, Path(__file__).with_name("traffic_clients.py"), server, authority, identity, service, *ledgers]

    def _count(self, report):
        stored = {int(key) for each in self.site.get("configmaps", SELECTOR)["items"] for key in each.get("data", ())}
        lost = sorted(set(report["acknowledged"]) - stored)
        failed = collections.Counter(kind for kind, _ in report["failures"])
        self.failures = [text for _, text in report["failures"]] + ([f"lost writes: {lost}"] if lost else [])
        self.counts = Counts(
            writes_acknowledged=len(report["acknowledged"]),
            writes_failed_at_first=failed["write"],
            writes_not_mended_by_a_retry=failed["retry"],
            writes_lost=len(lost),
            reads=report["reads"],
            reads_resent=report["reads_resent"],
            reads_at_a_leader_change=report["reads_at_a_leader_change"],
            reads_failed=failed["read"],
            reads_cut_off=sum(kind == "read" and bool(CUT_OFF.search(text)) for kind, text in report["failures"]),
            calls=report["calls"],
            calls_failed=failed["call"],
        )


def _objects():
    """A sound application, and the ConfigMaps that take the writes."""

    def named(version, kind, name=NAME, **rest):
        return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "labels": LABELS}, **rest}

    selector = {"matchLabels": LABELS}
    container = {
        "name": "web",
        "image": BUSYBOX,
        "command": ["sh", "-c", "hostname >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"],
        "readinessProbe": {"httpGet": {"port": 8080}, "periodSeconds": 2, "timeoutSeconds": 5},
        "lifecycle": {"preStop": {"sleep": {"seconds": PAUSE_SECONDS}}},
    }
    spread = {
        "labelSelector": selector,
        "topologyKey": "kubernetes.io/hostname",
        "maxSkew": 1,
        "whenUnsatisfiable": "DoNotSchedule",
        "nodeTaintsPolicy": "Honor",  # a cordoned node does not count
    }
    pod = {
        "containers": [container],
        "topologySpreadConstraints": [spread],
        "terminationGracePeriodSeconds": PAUSE_SECONDS + 1,
    }
    template = {"metadata": {"labels": LABELS}, "spec": pod}
    return [
        named("apps/v1", "Deployment", spec={"replicas": 2, "selector": selector, "template": template}),
        named("v1", "Service", spec={"selector": LABELS, "ports": [{"port": 80, "targetPort": 8080}]}),
        named("policy/v1", "PodDisruptionBudget", spec={"selector": selector, "minAvailable": 1}),
        *(named("v1", "ConfigMap", name) for name in LEDGERS),
    ]
