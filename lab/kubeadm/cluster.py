"""kubeadm init and join, on hosts that are set up as its users' are."""

import base64
import secrets
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import yaml

from lab import images, releases
from lab.kubeadm import contents, endpoint, kubespray
from lab.kubeadm.contents import KUBESPRAY, USUAL, VERSION
from lab.kubeadm.shell import KUBECTL, on, put
from lab.layout import KUBECONFIG, MIRROR_URL, REGISTRY_URL, Topology, address
from lab.shell import LabError

Config = dict[str, Any]
# The hosts share a kernel, which kubeadm finds fault with.
LENIENT = "--ignore-preflight-errors all"
PREPARE = f"""
for name in {" ".join(contents.REPOSITORIES)}; do
    echo "deb [trusted=yes] {MIRROR_URL}/$name ./" >/etc/apt/sources.list.d/$name.list
done
apt-get -qq update
apt-get -qq -y --no-install-recommends install containerd iptables conntrack kubernetes-cni $packages
mkdir -p /etc/containerd/certs.d/_default
echo '[host."{REGISTRY_URL}"]' >/etc/containerd/certs.d/_default/hosts.toml
containerd config default | sed -E '
    s/(SystemdCgroup|restrict_oom_score_adj) = false/\\1 = true/
    s|sandbox_image = .*|sandbox_image = "registry.k8s.io/pause:3.10"|
    s|config_path = ""|config_path = "/etc/containerd/certs.d"|
    s|/usr/lib/cni|/opt/cni/bin|' >/etc/containerd/config.toml
systemctl enable --quiet containerd kubelet
systemctl restart containerd
sysctl -q net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1
"""
# The lab masks systemd-sysctl.
AT_BOOT = "[Service]\nExecStartPre=/usr/sbin/sysctl -q net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1\n"
POLICY = "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules:\n- level: Metadata\n  resources: [{resources: [secrets]}]\n"
ADMISSION = """\
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
- name: PodSecurity
  path: pod-security.yaml
"""
POD_SECURITY = """\
apiVersion: pod-security.admission.config.k8s.io/v1
kind: PodSecurityConfiguration
defaults: {enforce: baseline}
exemptions: {namespaces: [kube-system]}
"""
ENCRYPTION = """\
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: [secrets]
    providers:
      - secretbox:
          keys:
            - name: key
              secret: {secret}
      - identity: {{}}
"""


def build(topology: Topology, style: str) -> None:
    groups = topology.groups()
    servers, members = groups["kube_control_plane"], groups.get("etcd", groups["kube_control_plane"])
    if style != KUBESPRAY and topology.etcd:
        raise LabError(f"Only --kubeadm {KUBESPRAY} takes --etcd.")
    first, *others = nodes = list(dict.fromkeys([*servers, *groups["kube_node"]]))
    token, key = f"{secrets.token_hex(3)}.{secrets.token_hex(8)}", secrets.token_hex(32)
    encryption = ENCRYPTION.format(secret=base64.b64encode(secrets.token_bytes(32)).decode())
    cluster, kubelet, of_servers = _usual(encryption) if style == USUAL else (_cluster(), _kubelet(), {})
    if style == KUBESPRAY:
        cluster = kubespray.configuration(cluster, first, members)
        of_servers = {kubespray.ENCRYPTION: encryption}
        kubespray.install_etcd(members, servers)
    elif len(servers) > 1:
        cluster.setdefault("controlPlaneEndpoint", f"{address(first)}:6443")

    def prepare(host: str) -> None:
        put(host, {"/etc/systemd/system/containerd.service.d/forwarding.conf": AT_BOOT})
        if style == KUBESPRAY:
            kubespray.install_kubelet(host, kubelet)
        put(host, of_servers if host in servers else {})
        on(host, f"packages='{'' if style == KUBESPRAY else 'kubelet kubeadm kubectl'}'{PREPARE}")

    _side_by_side(prepare, nodes)
    is_worker = first in groups["kube_node"]
    init = {"bootstrapTokens": [{"token": token}], "certificateKey": key}
    documents = [
        _document("InitConfiguration", {**init, "nodeRegistration": {"taints": []} if is_worker else {}}),
        _document("ClusterConfiguration", cluster),
        kubelet,
        {
            "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
            "kind": "KubeProxyConfiguration",
            "conntrack": {"maxPerCore": 0},
        },
    ]
    network = Path(__file__).with_name("network.yml").read_text()
    prefix = cluster["networking"]["podSubnet"].removesuffix(".0.0/16")
    put(
        first,
        {"/root/kubeadm.yml": yaml.safe_dump_all(documents), "/root/network.yml": network.replace("PODS", prefix)},
    )
    on(first, f"kubeadm init --config /root/kubeadm.yml --upload-certs {LENIENT}")
    # The lab's CoreDNS is older than these two lines.
    corefile = f"{KUBECTL} get configmap coredns -o yaml | sed -E '/disable (success|denial)/d'"
    on(first, f"{corefile} | {KUBECTL} replace -f -; {KUBECTL} apply -f /root/network.yml")
    front = cluster.get("controlPlaneEndpoint", f"{address(first)}:6443")
    join = f"kubeadm join {front} --token {token} --discovery-token-unsafe-skip-ca-verification {LENIENT}"
    for host in servers[1:]:
        on(host, f"{join} --control-plane --certificate-key {key}")
    _side_by_side(lambda host: on(host, join), (host for host in others if host not in servers))
    if style == KUBESPRAY:
        kubespray.finish(servers, [host for host in others if host not in servers])
    on(first, f"{KUBECTL} wait nodes --all --for condition=Ready --timeout 250s")
    on(first, f"{KUBECTL} wait pods --all --for condition=Ready --timeout 250s")
    KUBECONFIG.parent.mkdir(mode=0o700, exist_ok=True)
    KUBECONFIG.write_text(on(first, "cat /etc/kubernetes/admin.conf"))


def _side_by_side(work: Callable[[str], object], hosts: Iterable[str]) -> None:
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, hosts))


def _document(kind: str, content: Config) -> Config:
    return {"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": kind, **content}


def _cluster() -> Config:
    return {
        "kubernetesVersion": f"v{VERSION}",
        "networking": {"podSubnet": "10.244.0.0/16"},
        "dns": {"imageTag": f"v{images.coredns_version(built=False)}"},
        "etcd": {"local": {"imageTag": f"{releases.version_of(contents.etcd())}-0"}},
    }


def _kubelet() -> Config:
    return {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "failSwapOn": False}


def _usual(encryption: str) -> tuple[Config, Config, dict[str, str]]:
    """The cluster's configuration, the kubelets', and the files of the control-plane hosts."""
    flags = {
        "admission-control-config-file": "/etc/policies/admission.yaml",
        "audit-policy-file": "/etc/policies/audit.yaml",
        "audit-log-path": "/var/log/audit/audit.log",
        "encryption-provider-config": "/etc/kubernetes/enc/enc.yaml",
        "token-auth-file": "/etc/policies/tokens.csv",
        "event-ttl": "2h",
    }
    mounts = {
        "/srv/policies": "/etc/policies",
        "/var/log/kubernetes/audit": "/var/log/audit",
        "/etc/kubernetes/enc": "/etc/kubernetes/enc",
    }
    volumes = [
        {"name": Path(inside).name, "hostPath": outside, "mountPath": inside, "pathType": "DirectoryOrCreate"}
        for outside, inside in mounts.items()
    ]
    cluster = {
        **_cluster(),
        "clusterName": "shop",
        "controlPlaneEndpoint": endpoint.ADDRESS,
        "apiServer": {
            "certSANs": ["api.shop.test"],
            "extraArgs": [{"name": name, "value": value} for name, value in flags.items()],
            "extraVolumes": volumes,
        },
        "controllerManager": {"extraArgs": [{"name": "terminated-pod-gc-threshold", "value": "500"}]},
    }
    files = {
        "/srv/policies/admission.yaml": ADMISSION,
        "/srv/policies/pod-security.yaml": POD_SECURITY,
        "/srv/policies/audit.yaml": POLICY,
        "/srv/policies/tokens.csv": f"{secrets.token_hex(16)},robot,robot\n",
        "/etc/kubernetes/enc/enc.yaml": encryption,
    }
    return cluster, {**_kubelet(), "maxPods": 90, "kubeReserved": {"memory": "100Mi"}}, files
