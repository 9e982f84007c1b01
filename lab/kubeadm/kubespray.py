"""Kubespray's layout for a kubeadm cluster: etcd on the host with its own CA, ssl/, and a proxy on each worker."""

import json
import tempfile
from pathlib import Path
from typing import Any

from lab import conda
from lab.kubeadm import contents
from lab.kubeadm.shell import KUBECTL, on, put
from lab.layout import HOSTS, address
from lab.shell import run

SSL, ETCD_SSL = "/etc/kubernetes/ssl", "/etc/ssl/etcd/ssl"
ENCRYPTION = f"{SSL}/secrets_encryption.yaml"
DNS = "10.233.0.3"
UNIT = "[Service]\n{}\nRestart=always\nRestartSec=1\n[Install]\nWantedBy=multi-user.target\n"
PROXY = """\
global
    maxconn 1000
listen api
    bind 127.0.0.1:6443
    mode tcp
    option redispatch 1
    timeout connect 1s
    timeout client 10m
    timeout server 10m
"""


def configuration(cluster: dict[str, Any], first: str, members: list[str]) -> dict[str, Any]:
    def extra(**flags: str) -> list[dict[str, str]]:
        return [{"name": name.replace("_", "-"), "value": value} for name, value in flags.items()]

    external = {
        "endpoints": [f"https://{address(host)}:2379" for host in members],
        "caFile": f"{ETCD_SSL}/ca.pem",
        "certFile": f"{ETCD_SSL}/node.pem",
        "keyFile": f"{ETCD_SSL}/node-key.pem",
    }
    return {
        **cluster,
        "clusterName": "cluster.local",
        "certificatesDir": SSL,
        "controlPlaneEndpoint": f"{address(first)}:6443",
        "etcd": {"external": external},
        "networking": {"podSubnet": "10.234.0.0/16", "serviceSubnet": "10.233.0.0/18"},
        "apiServer": {
            "certSANs": ["localhost", "127.0.0.1", "lb-apiserver.kubernetes.local"],
            "extraArgs": extra(bind_address="::", profiling="False", encryption_provider_config=ENCRYPTION),
        },
        "controllerManager": {"extraArgs": extra(bind_address="::", allocate_node_cidrs="false")},
    }


def install_etcd(members: list[str], servers: list[str]) -> None:
    keys, peers = _etcd_keys(members), {f"etcd{n}": address(host) for n, host in enumerate(members, 1)}
    for host in dict.fromkeys([*members, *servers]):
        own = [name for name in keys if host in members or name == "ca.pem" or name.startswith("node")]
        put(host, {f"{ETCD_SSL}/{name}": keys[name] for name in own})
    for host, (name, own_address) in zip(members, peers.items(), strict=True):
        tls = {"TRUSTED_CA_FILE": "ca.pem", "CERT_FILE": "member.pem", "KEY_FILE": "member-key.pem"}
        variables = {
            "NAME": name,
            "DATA_DIR": "/var/lib/etcd",
            "ADVERTISE_CLIENT_URLS": f"https://{own_address}:2379",
            "INITIAL_ADVERTISE_PEER_URLS": f"https://{own_address}:2380",
            "LISTEN_CLIENT_URLS": f"https://{own_address}:2379,https://127.0.0.1:2379",
            "LISTEN_PEER_URLS": f"https://{own_address}:2380",
            "INITIAL_CLUSTER": ",".join(f"{each}=https://{at}:2380" for each, at in peers.items()),
            "INITIAL_CLUSTER_TOKEN": "k8s_etcd",
            "ELECTION_TIMEOUT": "5000",
            "HEARTBEAT_INTERVAL": "250",
            "AUTO_COMPACTION_RETENTION": "8",
            "PROXY": "off",
            "EXPERIMENTAL_INITIAL_CORRUPT_CHECK": "True",
            **{f"{side}CLIENT_CERT_AUTH": "true" for side in ("", "PEER_")},
            **{f"{side}{flag}": f"{ETCD_SSL}/{file}" for side in ("", "PEER_") for flag, file in tls.items()},
        }
        unit = UNIT.format("Type=notify\nEnvironmentFile=/etc/etcd.env\nExecStart=/usr/local/bin/etcd")
        environment = "".join(f"ETCD_{each}={value}\n" for each, value in variables.items())
        put(host, {"/etc/etcd.env": environment, "/etc/systemd/system/etcd.service": unit})
        _install(host, contents.etcd(), contents.etcd().with_name("etcdctl"))
        on(host, "systemctl enable --quiet etcd; systemctl start --no-block etcd")


def install_kubelet(host: str, config: dict[str, Any]) -> None:
    own = {
        "address": address(host),
        "authentication": {"x509": {"clientCAFile": f"{SSL}/ca.crt"}},
        "cgroupDriver": "systemd",
        "clusterDNS": [DNS],
        "clusterDomain": "cluster.local",
        "rotateCertificates": True,
        "staticPodPath": "/etc/kubernetes/manifests",
    }
    flags = (
        f"--v=2 --node-ip={address(host)} --hostname-override={host} --config=/etc/kubernetes/kubelet-config.yaml "
        "--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf"
    )
    start = "EnvironmentFile=-/etc/kubernetes/kubelet.env\nExecStart=/usr/local/bin/kubelet $KUBELET_ARGS"
    files = {
        "/etc/kubernetes/kubelet-config.yaml": json.dumps({**config, **own}),
        "/etc/kubernetes/kubelet.env": f'KUBELET_ARGS="{flags}"\n',
        "/etc/systemd/system/kubelet.service": f"[Unit]\nStartLimitIntervalSec=0\n{UNIT.format(start)}",
        "/etc/systemd/system/k8s-certs-renew.service": "[Service]\nExecStart=/usr/local/bin/kubeadm certs renew all\n",
        "/etc/systemd/system/k8s-certs-renew.timer": "[Timer]\nOnCalendar=monthly\n[Install]\nWantedBy=timers.target\n",
    }
    put(host, files)
    _install(host, *(conda.kubernetes(contents.VERSION) / name for name in ("kubelet", "kubeadm", "kubectl")))
    on(host, f"mkdir -p {SSL} /etc/kubernetes/manifests; ln -s {SSL} /etc/kubernetes/pki")


def finish(servers: list[str], workers: list[str]) -> None:
    container = {
        "name": "haproxy",
        "image": f"docker.io/library/haproxy:{contents.haproxy_version()}",
        "command": ["/usr/sbin/haproxy", "-f", "/etc/haproxy/haproxy.cfg"],
        "volumeMounts": [{"name": "config", "mountPath": "/etc/haproxy"}],
    }
    volume = {"name": "config", "hostPath": {"path": "/etc/node-proxy"}}
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "haproxy", "namespace": "kube-system", "labels": {"k8s-app": "kube-haproxy"}},
        "spec": {"hostNetwork": True, "containers": [container], "volumes": [volume]},
    }
    config = PROXY + "".join(f"    server {host} {address(host)}:6443 check\n" for host in servers)
    for host in workers:
        put(host, {"/etc/node-proxy/haproxy.cfg": config, "/etc/kubernetes/manifests/haproxy.yml": json.dumps(pod)})
        on(host, "timeout 120 sh -c 'until ss -ltn | grep -q 127.0.0.1:6443; do sleep 0.5; done'")
        on(host, "sed -i 's|server: .*|server: https://localhost:6443|' /etc/kubernetes/kubelet.conf")
        on(host, "systemctl restart kubelet")
    for host in servers:
        on(host, "systemctl enable --quiet --now k8s-certs-renew.timer")
    service = f"expose deployment coredns --name coredns --cluster-ip {DNS} --labels k8s-app=kube-dns"
    on(
        servers[0],
        f"""
        {KUBECTL} delete service kube-dns
        {KUBECTL} {service} --selector k8s-app=kube-dns --port 53 --protocol UDP
        {KUBECTL} get configmap kube-proxy -o yaml | sed 's|server: .*|server: https://127.0.0.1:6443|' |
            {KUBECTL} replace -f -
        {KUBECTL} delete pods --selector k8s-app=kube-proxy
        """,
    )


def _install(host: str, *programs: Path) -> None:
    run("install", *programs, HOSTS / host / "root/usr/local/bin")


def _etcd_keys(members: list[str]) -> dict[str, str]:
    names = ",".join(["DNS:localhost", "IP:127.0.0.1", *(f"IP:{address(host)}" for host in members)])
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("ca", "member", "node"):
            made = ("-newkey", "rsa:2048", "-nodes", "-keyout", f"{name}-key.pem", "-out", f"{name}.pem")
            extensions = ("-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE")
            signed = () if name == "ca" else ("-CA", "ca.pem", "-CAkey", "ca-key.pem", *extensions)
            run("openssl", "req", "-x509", *made, "-days", "3650", "-subj", f"/CN=etcd-{name}", *signed, cwd=scratch)
        return {path.name: path.read_text() for path in Path(scratch).glob("*.pem")}
