#!/bin/bash
# The baseline of an upgrade: kubeadm's guide, on the cluster of kubeadm.sh, with all downloads first, in parallel.
# Like cluster.yml it drains one node at a time. It leaves etcd's version, and makes no backup.
. "$(dirname "$0")/ssh.sh"
# A kubelet of the new minor restarts its static pods, the API server among them.
kubectl='k() { for _ in {1..90}; do kubectl --kubeconfig /etc/kubernetes/admin.conf "$@" && return; sleep 1; done; false; }; k'
lenient="--ignore-preflight-errors all --etcd-upgrade=false"

jobs=()
for node in "${nodes[@]}"; do
    on "$node" <<EOF &
get() { curl -fsS "$KUBERNETES/\$1" -o "/usr/local/bin/\$2" && chmod +x "/usr/local/bin/\$2"; }
get kubelet kubelet.new & get kubeadm kubeadm
[ $node != $first ] || get kubectl kubectl
[[ " $SERVERS " != *" $node "* ]] || for name in apiserver controller-manager scheduler; do
    ctr --namespace k8s.io images pull --hosts-dir /etc/containerd/certs.d registry.k8s.io/kube-\$name:$VERSION >/dev/null
done
wait
EOF
    jobs+=($!)
done
all_of "${jobs[@]}"

on "$first" <<<"kubeadm upgrade apply $VERSION --yes $lenient"
for server in "${servers[@]:1}"; do
    on "$server" <<<"kubeadm upgrade node $lenient"
done
# kubeadm has just written the Corefile anew, with two lines that the lab's CoreDNS is too old for.
on "$first" <<EOF
$kubectl -n kube-system get configmap coredns -o yaml | sed -E '/disable (success|denial)/d' | k replace -f -
k -n kube-system rollout restart deployment/coredns
EOF

for node in "${nodes[@]}"; do
    name=$(on "$node" <<<hostname)
    [[ " $SERVERS " == *" $node "* ]] || on "$node" <<<"kubeadm upgrade node $lenient"
    on "$first" <<<"$kubectl drain $name --ignore-daemonsets --delete-emptydir-data --timeout 300s"
    on "$node" <<<"mv /usr/local/bin/kubelet.new /usr/local/bin/kubelet; systemctl restart kubelet"
    on "$first" <<EOF
$kubectl wait node/$name --for jsonpath={.status.nodeInfo.kubeletVersion}=$VERSION --timeout 300s
$kubectl wait node/$name --for condition=Ready --timeout 300s
$kubectl uncordon $name
EOF
done
on "$first" <<<"$kubectl --namespace kube-system rollout status daemonset/kube-proxy deployment/coredns --timeout 300s"
