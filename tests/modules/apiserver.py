"""A real etcd, API server and controller manager on loopback. There is no node, so pods exist but never run."""

import socket
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ansible_collections.keelson.k8s.plugins.module_utils.apply.kubectl import Kubectl, Refused
from ansible_collections.keelson.k8s.plugins.module_utils.pki import certificate, x509
from ansible_collections.keelson.k8s.plugins.module_utils.waiting import NotYet, wait_for
from lab import tools


@dataclass(frozen=True)
class ApiServer:
    kubeconfig: Path
    kubectl: Kubectl
    ca_path: Path
    etcd: str


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def until(condition):
    def probe():
        if not (found := condition()):
            raise NotYet(repr(found))
        return found

    return wait_for("the test's condition", probe, 60)


@contextmanager
def running(directory: Path) -> Iterator[ApiServer]:
    client_port, peer_port, api_port = free_ports(3)
    etcd, peer = f"http://127.0.0.1:{client_port}", f"http://127.0.0.1:{peer_port}"
    ca, kubeconfig = directory / "ca.crt", directory / "admin.conf"
    admin = {"organizations": ["system:masters"], "server": f"https://127.0.0.1:{api_port}"}
    for request in (
        certificate.Request("ca", ca, "test-ca"),
        certificate.Request("leaf", directory / "api.crt", "api", sans=["127.0.0.1"], usages=["server"], ca_path=ca),
        certificate.Request("kubeconfig", kubeconfig, "admin", ca_path=ca, **admin),
    ):
        certificate.ensure(request)
    signing_key = x509.new_key("ecdsa-p256")
    (directory / "sa.key").write_bytes(x509.key_pem(signing_key))
    (directory / "sa.pub").write_bytes(x509.public_pem(signing_key))
    kubectl = Kubectl(str(tools.directory() / "kubectl"), str(kubeconfig))

    with ExitStack() as stack:

        def start(program: str, *flags: str) -> None:
            log = stack.enter_context((directory / f"{program}.log").open("w"))
            process = subprocess.Popen([tools.directory() / program, *flags], cwd=directory, stdout=log, stderr=log)
            stack.callback(process.wait)
            stack.callback(process.kill)

        def answers(*arguments: str) -> None:
            try:
                kubectl.run("get", *arguments)
            except Refused as error:
                raise NotYet(str(error)) from None

        start(
            "etcd",
            "--unsafe-no-fsync",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )
        start(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            # So that a webhook or APIService is sought at its endpoints, and nothing dials a Service's address.
            "--enable-aggregator-routing",
            f"--secure-port={api_port}",
            "--tls-cert-file=api.crt",
            "--tls-private-key-file=api.key",
            "--client-ca-file=ca.crt",
            "--authorization-mode=Node,RBAC",
            "--allow-privileged",
            "--service-cluster-ip-range=10.233.0.0/18",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=sa.pub",
            "--service-account-signing-key-file=sa.key",
        )
        wait_for(f"the API server (logs in {directory})", lambda: answers("--raw=/readyz"), 120)
        start(
            "kube-controller-manager",
            f"--kubeconfig={kubeconfig}",
            "--secure-port=0",
            "--leader-elect=false",
            "--root-ca-file=ca.crt",
            "--kube-api-qps=500",
            "--kube-api-burst=500",
            "--controllers=namespace,garbagecollector,serviceaccount,root-ca-cert-publisher,clusterrole-aggregation,"
            "deployment,replicaset,daemonset,statefulset,job,ttl-after-finished,"
            "pvc-protection,pv-protection",
        )
        wait_for(f"the controller manager (logs in {directory})", lambda: answers("serviceaccount/default"), 120)
        yield ApiServer(kubeconfig, kubectl, ca, etcd)
