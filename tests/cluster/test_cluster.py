"""A highly available cluster, as its operator and its workloads see it."""

import base64
import json

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from lab import hosts, layout
from tests.cluster.site import BUSYBOX, eventually

SERVERS = ("cp1", "cp2", "cp3")
ALL = (*SERVERS, "w1", "w2")


def test_pods_reach_each_other_by_address_service_and_name(cluster):
    assert cluster.ready_nodes() == set(ALL)
    address = cluster.web_pod("left", "w1")
    cluster.web_pod("right", "w2")
    cluster.kubectl("expose", "pod", "left", "--port=80", "--target-port=8080")
    service = cluster.get("service", "left")["spec"]["clusterIP"]
    for url in (f"http://{address}:8080", f"http://{service}", "http://left.default.svc.cluster.local"):
        assert cluster.fetch_from("right", url) == "left"
    assert cluster.kubectl("logs", "left") == "left"
    assert "--kubelet-certificate-authority=/etc/kubernetes/pki/ca.crt" in cluster.command_line("cp2", "kube-apiserver")
    # The workstation has no route to pods, so it answers only if their address is masqueraded.
    assert cluster.fetch_from("right", f"{layout.REGISTRY_URL}/v2/") == "{}"
    tainted = {node["metadata"]["name"] for node in cluster.get("nodes")["items"] if node["spec"].get("taints")}
    assert tainted == set(SERVERS)


def test_a_secret_is_ciphertext_in_etcd_and_workers_hold_no_cluster_key(cluster):
    cluster.kubectl("create", "secret", "generic", "hidden", "--from-literal=word=swordfish")
    stored = json.loads(cluster.etcdctl("cp2", "get /registry/secrets/default/hidden --write-out=json"))
    value = base64.b64decode(stored["kvs"][0]["value"])
    assert value.startswith(b"k8s:enc:secretbox:v1:") and b"swordfish" not in value
    assert base64.b64decode(cluster.get("secret", "hidden")["data"]["word"]) == b"swordfish"
    assert cluster.on("w1", "ls /etc/kubernetes/pki") == "ca.crt"
    assert (
        cluster.kubectl("get", "secrets", "-A", "--field-selector=type=bootstrap.kubernetes.io/token", "-oname") == ""
    )
    for port in (2379, 2380):
        url = f"https://{layout.address('cp1')}:{port}/version"
        anonymous = cluster.run("curl", "--silent", "--insecure", url, status=None)
        # curl tells of a refused handshake in several ways. 7 would be a closed port.
        assert anonymous.status not in (0, 7) and not anonymous.output
    assert "etcd_server_has_leader 1" in cluster.on("cp1", "curl --silent http://127.0.0.1:2381/metrics")


def test_a_second_run_changes_and_restarts_nothing(cluster):
    def running():
        pods = cluster.get("pods", "--namespace=kube-system")["items"]
        containers = {status["containerID"] for pod in pods for status in pod["status"]["containerStatuses"]}
        return cluster.processes(*ALL), containers, cluster.on("w1", "systemctl show -p InvocationID keelson-bridge")

    before = running()
    cluster.regroup(kube_control_plane=["cp3", "cp1", "cp2"], kube_node=["w2", "w1"])
    assert not cluster.play("cluster", "-e", "kube_version=v1.34.3 crictl_enabled=no").changed_hosts
    assert not cluster.play("cluster", "--check").changed_hosts
    assert running() == before

    for host in SERVERS:
        cluster.on(host, "chmod 644 /etc/systemd/system/etcd.service /var/lib/kubelet/config.yaml")
    assert cluster.play().changed_hosts == set(SERVERS)
    assert running() == before


def test_a_request_for_another_nodes_address_is_not_approved(cluster):
    subject = x509.Name.from_rfc4514_string("CN=system:node:w1,O=system:nodes")
    names = x509.SubjectAlternativeName([x509.DNSName("w1"), x509.DNSName("kubernetes")])
    request = x509.CertificateSigningRequestBuilder(subject).add_extension(names, critical=False)
    pem = request.sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256()).public_bytes(
        serialization.Encoding.PEM
    )
    spec = {
        "request": base64.b64encode(pem).decode(),
        "signerName": "kubernetes.io/kubelet-serving",
        "usages": ["digital signature", "server auth"],
    }
    kind = {"apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest"}
    as_w1 = ("--as=system:node:w1", "--as-group=system:nodes")
    cluster.kubectl(*as_w1, "create", "-f-", stdin=json.dumps({**kind, "metadata": {"name": "odd"}, "spec": spec}))
    assert "odd is not approved: it names DNSName:kubernetes" in cluster.play("cluster", "--tags=node").output
    assert not cluster.get("csr", "odd")["status"]
    cluster.kubectl("delete", "csr", "odd")


@pytest.mark.slow
def test_a_nodes_settings_come_and_go(cluster):
    pod = {"containers": [{"name": "idle", "image": BUSYBOX, "command": ["sleep", "1d"]}]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "fixed"}, "spec": pod}
    pod["spec"]["terminationGracePeriodSeconds"] = 0
    runtime = {"containerd": {"runtimes": {"other": {"runtime_type": "io.containerd.runc.v2"}}}}
    cluster.set("group_vars/kube_node", kubelet_config_extra_args__workers={"maxPods": 50, "podsPerCore": 0})
    cluster.set(
        "host_vars/w1",
        node_labels={"node-role.kubernetes.io/gpu": "", "rack": 7},
        node_annotations={"example.com/note": 'a "b" $c %d'},
        node_taints=["gpu=yes:noschedule"],
        kubelet_config_extra_args={"systemReserved": {"memory": "100Mi"}},
        kubelet_static_pods={"fixed": pod},
        containerd_extra_config__runtime={"plugins": {"io.containerd.cri.v1.runtime": runtime}},
        host_packages=["jq"],
        host_sysctls={"net.core.somaxconn": 1234},
    )
    cluster.set("host_vars/cp3", kube_schedule_on_control_plane="yes")
    cluster.kubectl("label", "node", "w1", "theirs=kept")
    before = cluster.processes(*ALL)

    preview = cluster.play("cluster", "--check", "--diff")
    assert '+  "maxPods": 50' in preview.output and cluster.processes(*ALL) == before
    limited = cluster.play("cluster", "--limit=w1")
    assert "in need of a run: w2" in limited.output and cluster.processes("w2") == {"w2": before["w2"]}
    cluster.play()

    node = cluster.get("node", "w1")
    assert {"node-role.kubernetes.io/gpu": "", "rack": "7"}.items() <= node["metadata"]["labels"].items()
    assert node["metadata"]["annotations"]["example.com/note"] == 'a "b" $c %d'
    assert {"key": "gpu", "value": "yes", "effect": "NoSchedule"} in node["spec"]["taints"]
    assert not cluster.get("node", "cp3")["spec"].get("taints")
    config = json.loads(cluster.kubectl("get", "--raw=/api/v1/nodes/w1/proxy/configz"))["kubeletconfig"]
    assert (config["maxPods"], config["systemReserved"]) == (50, {"memory": "100Mi"})
    eventually("the runtime", lambda: "other" in str(cluster.get("node", "w1")["status"]["runtimeHandlers"]))
    eventually("the static pod", lambda: cluster.get("pod", "fixed-w1")["status"]["phase"] == "Running")
    assert cluster.on("w1", "jq . /proc/sys/net/core/somaxconn") == "1234"
    assert cluster.processes(*SERVERS) == {host: before[host] for host in SERVERS}

    for place in ("group_vars/kube_node", "host_vars/w1", "host_vars/cp3"):
        cluster.set(place)
    cluster.play()
    node = cluster.get("node", "w1")
    assert "rack" not in node["metadata"]["labels"] and node["metadata"]["labels"]["theirs"] == "kept"
    assert not node["spec"].get("taints") and cluster.on("w1", "ls /etc/kubernetes/manifests") == ""


def test_a_mistyped_flag_stops_at_the_first_host_and_is_rolled_back(cluster):
    before = cluster.processes("cp2", "cp3")
    for setting, unit in (("etcd_extra_args", "etcd"), ("kube_apiserver_extra_args", "kube-apiserver")):
        run = cluster.play(status=2, **{setting: {"no-such-flag": "1"}})
        assert len(run.errors) == 1 and "no-such-flag" in run.errors[0] and "rolled back" in run.errors[0], run.output
        assert "--no-such-flag=1" not in cluster.command_line("cp1", unit)
    assert cluster.processes("cp2", "cp3") == before
    cluster.play()


@pytest.mark.slow
def test_a_worker_gets_a_new_pod_with_any_one_control_plane_host_off(cluster):
    for off, other in zip(SERVERS, (*SERVERS[1:], SERVERS[0]), strict=True):
        hosts.stop(off)
        through = f"--context=lab-{other}"
        cluster.web_pod(f"without-{off}", "w1", through)
        assert cluster.kubectl(through, "logs", f"without-{off}") == f"without-{off}"
        if off == "cp1":
            run = cluster.play(status=4, kubeconfig_localhost=False)
            assert not run.changed_hosts and "Not read, and left as they are: cp1" in run.output, run.output
        hosts.start(off)
        eventually(f"{off} to be back", lambda off=off: cluster.kubectl(f"--context=lab-{off}", "get", "--raw=/readyz"))


def test_the_cluster_returns_by_itself_after_a_power_cut(cluster):
    cluster.web_pod("lasting", "w1")
    cluster.kubectl("expose", "pod", "lasting", "--port=8080")
    hosts.stop(*ALL)
    hosts.start(*ALL)
    eventually("the API", lambda: cluster.kubectl("get", "--raw=/readyz"))
    cluster.web_pod("afterwards", "w2")
    # A node deals out its pods' addresses anew. Until it has reported them, a Service may lead to another pod.
    url = "http://lasting.default.svc.cluster.local:8080"
    eventually("the Service to lead to its pod", lambda: cluster.fetch_from("afterwards", url) == "lasting", 60)
    assert not cluster.play().changed_hosts


@pytest.mark.slow
@pytest.mark.spoils
def test_the_control_planes_settings_reach_every_server(cluster):
    odd = 'a "b" $HOME %n \\ ;\'é'
    policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "Metadata", "verbs": ["create"]}]}
    (cluster.directory / "policy.json").write_text(json.dumps(policy))
    cluster.set(
        supplementary_addresses_in_ssl_keys=["API.example.com"],
        kube_control_plane_extra_files={"audit.yaml": {"src": "policy.json"}},
        kube_kubeadm_apiserver_extra_args={
            "audit-policy-file": "/etc/kubernetes/extra/audit.yaml",
            "audit-log-path": "/var/log/kubernetes/audit.log",
        },
        kube_controller_extra_args={"cluster-name": odd},
        kube_scheduler_feature_gates=["SchedulerQueueingHints=true"],
        etcd_extra_vars={"ETCD_SNAPSHOT_COUNT": 5000, "NOTE": odd},
        etcd_heartbeat_interval="200",
        kube_proxy_mode="nftables",
        kube_proxy_metrics_bind_address="0.0.0.0:10249",
    )
    cluster.play()
    for host in SERVERS:
        named = (f"--context=lab-{host}", "--tls-server-name=api.example.com")
        cluster.kubectl(*named, "create", "configmap", f"through-{host}")
        assert f"through-{host}" in cluster.on(host, f"grep through-{host} /var/log/kubernetes/audit.log")
        assert f"--cluster-name={odd}" in cluster.command_line(host, "kube-controller-manager")
        assert "--feature-gates=SchedulerQueueingHints=true" in cluster.command_line(host, "kube-scheduler")
        assert "--heartbeat-interval=200" in cluster.command_line(host, "etcd")
        environment = cluster.on(host, "cat /proc/$(systemctl show --value --property=MainPID etcd)/environ")
        assert f"NOTE={odd}" in environment.split("\0")
    assert cluster.run("curl", "--silent", f"http://{layout.address('w1')}:10249/proxyMode").output == "nftables"
    assert not cluster.play().changed_hosts
