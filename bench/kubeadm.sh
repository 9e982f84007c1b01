#!/bin/bash
# The baseline: the least that a person would do with kubeadm over SSH, until all nodes are Ready and DNS answers.
# It has no balancer, verifies no download, and cannot be run twice. bench/baseline.py sets the upper-case variables.
. "$(dirname "$0")/ssh.sh"
kubectl="kubectl --kubeconfig /etc/kubernetes/admin.conf"

prepare() {
    local own=$1 other
    cat <<EOF
get() { curl -fsS "\$1" -o "/usr/local/bin/\$2" && chmod +x "/usr/local/bin/\$2"; }
mkdir -p /opt/cni/bin /etc/cni/net.d /etc/containerd/certs.d/_default
curl -fsS $CONTAINERD | tar -xzC /usr/local &
curl -fsS $CNI | tar -xzC /opt/cni/bin &
get $RUNC runc & get $KUBERNETES/kubelet kubelet & get $KUBERNETES/kubeadm kubeadm &
[ $own != 0 ] || get $KUBERNETES/kubectl kubectl
wait
sysctl -q net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1
echo '[host."$REGISTRY"]' >/etc/containerd/certs.d/_default/hosts.toml
cat >/etc/containerd/config.toml <<END
version = 3
plugins."io.containerd.cri.v1.images".registry.config_path = "/etc/containerd/certs.d"
plugins."io.containerd.cri.v1.images".pinned_images.sandbox = "registry.k8s.io/pause:3.10.1"
plugins."io.containerd.cri.v1.runtime".restrict_oom_score_adj = true
plugins."io.containerd.cri.v1.runtime".containerd.runtimes.runc.options.SystemdCgroup = true
END
cat >/etc/cni/net.d/10-bridge.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "isDefaultGateway": true, "ipMasq": true,
 "ipam": {"type": "host-local", "subnet": "10.244.$own.0/24"}}]}
END
printf '[Service]\nType=notify\nExecStart=/usr/local/bin/containerd\nDelegate=yes\nKillMode=process\n' \
    >/etc/systemd/system/containerd.service
cat >/etc/systemd/system/kubelet.service <<'END'
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf \
    --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \$KUBELET_KUBEADM_ARGS
Restart=always
END
systemctl daemon-reload
systemctl start containerd
EOF
    for other in "${!nodes[@]}"; do
        [ "$other" = "$own" ] || echo "ip route add 10.244.$other.0/24 via ${nodes[other]}"
    done
}

jobs=()
for index in "${!nodes[@]}"; do
    prepare "$index" | on "${nodes[index]}" &
    jobs+=($!)
done
all_of "${jobs[@]}"

token=$(openssl rand -hex 3).$(openssl rand -hex 8) key=$(openssl rand -hex 32)
# The lab's hosts share a kernel. So kubeadm's findings are ignored, and kube-proxy must not size its conntrack table.
configure="cat >kubeadm.yml <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
bootstrapTokens: [{token: '$token'}]
certificateKey: '$key'
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: $VERSION
controlPlaneEndpoint: $first:6443
networking: {podSubnet: 10.244.0.0/16}
dns: {imageTag: $COREDNS_TAG}
etcd: {local: {imageTag: $ETCD_TAG}}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
failSwapOn: false
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
conntrack: {maxPerCore: 0}
END"

jobs=()
for server in "${servers[@]:1}"; do
    printf '%s\n' "$configure" "kubeadm config images pull --config kubeadm.yml" | on "$server" &
    jobs+=($!)
done
on "$first" <<EOF
$configure
kubeadm init --config kubeadm.yml --upload-certs --ignore-preflight-errors all
# The lab's CoreDNS is older than these two lines.
$kubectl -n kube-system get configmap coredns -o yaml | sed -E '/disable (success|denial)/d' | $kubectl replace -f -
EOF
all_of "${jobs[@]}"

jobs=()
join="kubeadm join $first:6443 --token $token --discovery-token-unsafe-skip-ca-verification --ignore-preflight-errors all"
for node in "${nodes[@]:1}"; do
    [[ " $SERVERS " == *" $node "* ]] && role="--control-plane --certificate-key $key" || role=
    on "$node" <<<"$join $role" &
    jobs+=($!)
done
all_of "${jobs[@]}"

on "$first" <<EOF
$kubectl wait nodes --all --for condition=Ready --timeout 300s
[ \$($kubectl get nodes -o name | wc -l) = ${#nodes[@]} ]
timeout 300 python3 - <<'END'
import socket, time
name = b"".join(bytes([len(label)]) + label for label in b"kubernetes.default.svc.cluster.local.".split(b"."))
while True:
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(0.5)
        try:
            client.sendto(bytes.fromhex("000101000001000000000000") + name + bytes.fromhex("00010001"), ("10.96.0.10", 53))
            if socket.inet_aton("10.96.0.1") in client.recv(512):
                break
        except OSError:
            time.sleep(0.25)
END
EOF
