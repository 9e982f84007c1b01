"""The add-ons against a real API server. No pod runs there: where one must seem to, the test writes its status."""

import base64
import hashlib
import json
import os
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from ansible_collections.keelson.k8s.plugins.module_utils import commands
from ansible_collections.keelson.k8s.plugins.module_utils.addons import review, runner
from ansible_collections.keelson.k8s.plugins.module_utils.addons.order import AddonPlan
from ansible_collections.keelson.k8s.plugins.module_utils.apply import patches
from ansible_collections.keelson.k8s.plugins.module_utils.decoder import decode
from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.plugin_utils.addons import registry
from ansible_collections.keelson.k8s.plugins.plugin_utils.operations import render
from lab import manifests, tools
from tests.modules.apiserver import running, until
from tests.unit.addon_clusters import cluster

PASSWORD = "correct-horse-battery"
PODS = "172.20.0.0/16"
# Nothing serves MetalLB's webhook here. Its CRDs still judge the objects.
NO_WEBHOOK = [{"target": {"kind": "ValidatingWebhookConfiguration"}, "patch": {"$patch": "delete"}}]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Not the shared one: add-ons have fixed names, and an APIService that nothing serves would upset other tests."""
    directory = tmp_path_factory.mktemp("addons")
    with pytest.MonkeyPatch.context() as patch:
        for variable in ("KUBECACHEDIR", "HELM_CACHE_HOME", "HELM_CONFIG_HOME"):
            patch.setenv(variable, str(directory / variable))
        with running(directory) as started:
            yield started


@pytest.fixture
def get(server):
    def fetch(kind, name, namespace="default"):
        found = server.kubectl.query(kind, name, f"--namespace={namespace}", "--ignore-not-found")
        return found[0] if found else None

    return fetch


@contextmanager
def serving(directory):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=directory)) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{http.server_port}"
        finally:
            http.shutdown()


@pytest.fixture
def mirror(tmp_path):
    (tmp_path / "mirror").mkdir()
    (tmp_path / "mirror/raw.githubusercontent.com").symlink_to(manifests.directory() / "raw.githubusercontent.com")
    with serving(tmp_path / "mirror") as url:
        yield url


@pytest.fixture
def apply(server, mirror, tmp_path):
    """Apply the add-ons with these titles, which removes all others."""

    def run(*titles, check=False, wait=False, **settings):
        settings = {"download_mirror": mirror, "kube_pods_subnet": PODS, "kube_wait_timeout": 60, **settings}
        order = decode(AddonPlan, registry.order(cluster(**settings), None))
        steps = [replace(step, wait=wait) for step in order.steps if step.title in titles]
        assert {step.title for step in steps} == set(titles)
        order = replace(order, kubectl=server.kubectl.program, helm=str(tools.directory() / "helm"), steps=steps)
        return runner.carry_out(order, str(server.kubeconfig), check, str(tmp_path / "cache"))

    return run


def pod_spec(workload):
    return workload["spec"]["template"]["spec"]


def config_map(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def workload(kind, name, api_version="apps/v1", **pod):
    spec = {"containers": [{"name": "a", "image": "example.com/a"}], **pod}
    template = {"metadata": {"labels": {"app": name}}, "spec": spec}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def gives_up(get, run, title, pods):
    """Runs twice, as a short wait can end before the controller has counted the pods. Returns the second complaint."""
    kind, namespace, name = title.replace("/", " ").split()

    def counted():
        item = get(kind, name, namespace)
        status = item["status"]
        is_seen = status.get("observedGeneration") == item["metadata"]["generation"]
        return is_seen and pods in (status.get("updatedReplicas"), status.get("updatedNumberScheduled"))

    with pytest.raises(Failure, match=rf"(?s)Waited 1 s .*{title}: "):
        run(kube_wait_timeout=1)
    until(counted)
    with pytest.raises(Failure, match=rf"(?s)Waited 1 s .*{title}: \d of {pods} pods are available") as failure:
        run(kube_wait_timeout=1)
    return str(failure.value)


def set_status(server, item, **status):
    flags = (f"--namespace={item['metadata'].get('namespace', '')}", "--subresource=status")
    patch = json.dumps({"status": status})
    server.kubectl.run("patch", item["kind"], item["metadata"]["name"], *flags, f"--patch={patch}")


def mark_ready(server, selector):
    pods = server.kubectl.query("pods", "--all-namespaces", f"--selector={selector}")
    for pod in pods:
        set_status(server, pod, phase="Running", conditions=[{"type": "Ready", "status": "True"}])
    return pods


def test_the_defaults_are_predicted_applied_left_alone_changed_and_removed(apply, get):
    titles = ("kube-proxy", "coredns", "metrics-server")
    predicted = apply(*titles, check=True)["changes"]
    assert not get("deployment", "coredns", "kube-system")
    assert sorted(apply(*titles)["changes"]) == sorted(predicted)
    assert get("service", "kube-dns", "kube-system")["spec"]["clusterIP"] == "10.233.0.3"
    assert not apply(*titles)["changed"]

    assert apply(*titles, upstream_dns_servers="192.0.2.9")["changes"] == [
        "coredns: updated ConfigMap kube-system/coredns",
        "coredns: updated Deployment kube-system/coredns",
    ]

    apply(
        "coredns",
        coredns_resources={"limits": {"memory": "1Gi"}},
        coredns_nodeselector={"rack": "a"},
        coredns_images={"registry.k8s.io/coredns/coredns": "example.com/dns"},
        coredns_patches=[{"kind": "Deployment", "metadata": {"name": "coredns"}, "spec": {"minReadySeconds": 7}}],
    )
    coredns = get("deployment", "coredns", "kube-system")
    (container,) = pod_spec(coredns)["containers"]
    assert container["image"] == "example.com/dns:v1.12.1"
    assert container["resources"] == {"limits": {"memory": "1Gi"}, "requests": {"cpu": "100m", "memory": "70Mi"}}
    assert pod_spec(coredns)["nodeSelector"] == {"kubernetes.io/os": "linux", "rack": "a"}
    assert coredns["spec"]["minReadySeconds"] == 7
    assert not get("apiservice", "v1beta1.metrics.k8s.io")
    assert not get("daemonset", "kube-proxy", "kube-system")


def test_the_operators_manifests_wait_for_the_add_ons(apply, get, server):
    apply()
    settings = {"kube_extra_manifests": [{"name": "late", "definition": config_map("late")}], "workers": 0}
    both = partial(apply, "coredns", "late", wait=True, **settings)
    complaint = gives_up(get, both, "Deployment kube-system/coredns", pods=1)
    assert "0 of 1 pods" in complaint and "Pod kube-system/coredns-" in complaint
    assert not get("configmap", "late")
    with ThreadPoolExecutor() as pool:
        running_now = pool.submit(both)
        assert mark_ready(server, "k8s-app=kube-dns")
        assert running_now.result()["changes"] == ["late: created ConfigMap default/late"]


@pytest.fixture
def nodes(server):
    """Three nodes. The test plays the kubelets of `a` and `b`: `tend` makes their pods ready. Nobody plays `down`'s."""
    names = ("a", "b", "down")
    for name in names:
        metadata = {"name": name, "labels": {"kubernetes.io/os": "linux"}}
        status = {"conditions": [{"type": "Ready", "status": "True"}]}
        node = {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status}
        server.kubectl.run("create", "--filename=-", stdin=json.dumps(node))

    def tend(selector):
        """Returns the pods of `a` and `b` as it found them."""
        pods = server.kubectl.query("pods", "--all-namespaces", f"--selector={selector}")
        pods = [pod for pod in pods if '"down"' not in json.dumps(pod["spec"])]
        for pod in (pod for pod in pods if pod["status"]["phase"] == "Pending"):
            set_status(server, pod, phase="Running", conditions=[{"type": "Ready", "status": "True"}])
        return pods

    def lose():
        # Bound, as a scheduler would have, so that a deleted pod waits for its kubelet.
        for pod in server.kubectl.query("pods", "--all-namespaces", "--field-selector=spec.nodeName="):
            if '"down"' in json.dumps(pod["spec"]):
                metadata = {name: pod["metadata"][name] for name in ("name", "namespace")}
                binding = {"apiVersion": "v1", "kind": "Binding", "metadata": metadata, "target": {"name": "down"}}
                server.kubectl.run("create", "--filename=-", stdin=json.dumps(binding))
        down = {"kind": "Node", "metadata": {"name": "down"}}
        set_status(server, down, conditions=[{"type": "Ready", "status": "Unknown"}])
        server.kubectl.run("taint", "node", "down", "node.kubernetes.io/unreachable:NoSchedule")

    yield SimpleNamespace(tend=tend, lose=lose)
    server.kubectl.run("delete", "nodes", *names)
    server.kubectl.run("delete", "pods", "--all-namespaces", "--field-selector=spec.nodeName=down", "--force")


def test_a_node_that_is_down_does_not_hold_up_kube_proxy_but_that_holds_up_the_rest(apply, get, nodes):
    apply("kube-proxy")
    old = until(lambda: len(pods := nodes.tend("k8s-app=kube-proxy")) == 2 and pods)
    gives_up(get, partial(apply, "kube-proxy", "coredns", wait=True), "DaemonSet kube-system/kube-proxy", pods=3)
    assert not get("deployment", "coredns", "kube-system")
    nodes.lose()
    assert not apply("kube-proxy", wait=True)["changed"]

    with ThreadPoolExecutor() as pool:
        rolling = pool.submit(apply, "kube-proxy", wait=True, kube_proxy_strict_arp=True)
        while not rolling.done():
            pods = nodes.tend("k8s-app=kube-proxy")
            assert [pod for pod in pods if pod["status"]["phase"] == "Running"], "both were down at once"
        assert sum("a node that is down held up" in line for line in rolling.result()["changes"]) == 2
    new = nodes.tend("k8s-app=kube-proxy")
    assert len(new) == 2 and not {pod["metadata"]["uid"] for pod in new} & {pod["metadata"]["uid"] for pod in old}


def test_a_node_that_is_down_does_not_hold_up_a_release(apply, get, nodes, chart):
    # Unlike kube-proxy, it is no longer wanted on the tainted node. Its pod stays there all the same.
    agent = workload("DaemonSet", "agent", tolerations=[{"key": "node.kubernetes.io/not-ready", "operator": "Exists"}])
    objects = [agent, workload("Deployment", "stranded", nodeName="down")]
    (chart / "templates/app.yaml").write_text(yaml.safe_dump_all(objects))
    release = partial(apply, "spread", wait=True, kube_helm_releases=[{"name": "spread", "chart": str(chart)}])
    assert "agent: 0 of 3 pods" in gives_up(get, release, "DaemonSet default/agent", pods=3)
    until(lambda: len(nodes.tend("app=agent")) == 2)
    nodes.lose()
    assert release()["changed"]
    assert not release()["changed"]

    (chart / "templates/app.yaml").write_text(yaml.safe_dump(agent).replace("example.com/a", "example.com/b"))
    with ThreadPoolExecutor() as pool:
        rolling = pool.submit(release, kube_wait_timeout=30)
        while not rolling.done():
            nodes.tend("app=agent")
        rolling.result()
    assert [pod["spec"]["containers"][0]["image"] for pod in nodes.tend("app=agent")] == ["example.com/b"] * 2


def test_flannel_is_upstreams_but_for_the_range_the_interface_and_the_api_address(apply, get):
    apply("flannel")
    (path,) = manifests.directory().glob("**/kube-flannel.yml")
    theirs = {item["kind"]: item for item in yaml.safe_load_all(path.read_text())}
    ours = {kind: get(kind, item["metadata"]["name"], "kube-flannel") for kind, item in theirs.items()}

    assert ours["Namespace"]["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] == "privileged"
    assert ours["ServiceAccount"]
    assert ours["ClusterRole"]["rules"] == theirs["ClusterRole"]["rules"]
    assert ours["ClusterRoleBinding"]["subjects"] == theirs["ClusterRoleBinding"]["subjects"]
    for name, text in theirs["ConfigMap"]["data"].items():
        model = text.replace("10.244.0.0/16", PODS).replace('"vxlan"', '"vxlan", "Port": 8472')
        assert json.loads(ours["ConfigMap"]["data"][name]) == json.loads(model)

    mine, upstream = pod_spec(ours["DaemonSet"]), pod_spec(theirs["DaemonSet"])
    for field in ("hostNetwork", "priorityClassName", "serviceAccountName"):
        assert mine[field] == upstream[field]
    paths = [{each["name"]: each.get("hostPath", {}).get("path") for each in it["volumes"]} for it in (mine, upstream)]
    assert paths[0] == paths[1]
    upstream["containers"][0]["args"].append("--iface=$(HOST_IP)")
    for field in ("initContainers", "containers"):
        for container, model in zip(mine[field], upstream[field], strict=True):
            for name in model.keys() - {"env", "livenessProbe", "readinessProbe"}:
                assert container[name] == model[name]
            for name in model.keys() & {"livenessProbe", "readinessProbe"}:
                assert container[name]["httpGet"]["path"] == model[name]["httpGet"]["path"]
    assert ours["ClusterRoleBinding"]["roleRef"] == theirs["ClusterRoleBinding"]["roleRef"]
    assert any(each["operator"] == "Exists" and "key" not in each for each in mine["tolerations"])
    assert theirs["ConfigMap"]["metadata"]["name"] in [
        each.get("configMap", {}).get("name") for each in mine["volumes"]
    ]
    variables = {each["name"]: each for each in mine["containers"][0]["env"]}
    added = variables.keys() - {each["name"] for each in upstream["containers"][0]["env"]}
    assert len(variables) - len(added) == len(upstream["containers"][0]["env"])
    assert added == {"HOST_IP", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"}
    assert variables["HOST_IP"]["valueFrom"]["fieldRef"]["fieldPath"] == "status.hostIP"

    apply("flannel", flannel_backend_type="host-gw")
    config = get("ConfigMap", theirs["ConfigMap"]["metadata"]["name"], "kube-flannel")["data"]["net-conf.json"]
    assert json.loads(config)["Backend"] == {"Type": "host-gw"}


def test_metallb_takes_pools_and_peers_and_drops_what_is_no_longer_listed(apply, get):
    settings = {"metallb_patches": NO_WEBHOOK, "workers": 0}
    apply("metallb", metallb_addresses=["192.0.2.200-192.0.2.250"], **settings)
    assert get("l2advertisement", "layer2", "metallb-system")["spec"]["ipAddressPools"] == ["default"]
    assert "--ignore-exclude-lb" in pod_spec(get("daemonset", "speaker", "metallb-system"))["containers"][0]["args"]
    assert len(pod_spec(get("deployment", "controller", "metallb-system"))["tolerations"]) == 3

    peer = {"peer_address": "192.0.2.1", "peer_asn": 64500, "my_asn": 64501, "address_pool": ["edge"]}
    peer |= {"password": PASSWORD, "communities": ["quiet"], "localpref": 50, "multihop": True}
    placed = {"nodeselector": {"example.com/edge": "yes"}, "tolerations": [{"key": "edge", "operator": "Exists"}]}
    settings["metallb_config"] = {
        **dict.fromkeys(("controller", "speaker"), placed),
        "address_pools": {"edge": {"ip_range": ["192.0.2.192/26"], "auto_assign": False}},
        "layer3": {"defaults": {"hold_time": "2m"}, "communities": {"quiet": "1:2"}, "metallb_peers": {"top": peer}},
    }
    result = apply("metallb", **settings)
    # MetalLB's webhook refuses a pool that overlaps one that still exists.
    changes = [line.replace("metallb-system/", "") for line in result["changes"]]
    assert changes.index("metallb: removed IPAddressPool default") < changes.index(
        "metallb: created IPAddressPool edge"
    )
    assert PASSWORD not in json.dumps(result)
    assert not get("l2advertisement", "layer2", "metallb-system")
    assert get("bgppeers.metallb.io", "top", "metallb-system")["spec"]["holdTime"] == "120s"
    assert get("bgpadvertisement", "top", "metallb-system")["spec"]["communities"] == ["1:2"]
    for kind, name in (("deployment", "controller"), ("daemonset", "speaker")):
        spec = pod_spec(get(kind, name, "metallb-system"))
        assert spec["nodeSelector"] == {"kubernetes.io/os": "linux", **placed["nodeselector"]}
        assert len(spec["tolerations"]) > 2 and spec["tolerations"][-1:] == placed["tolerations"]
    assert not apply("metallb", **settings)["changed"]

    # The CRD refuses the peer. No pool is dropped before that is known, or for a manifest that cannot be had.
    uid = get("ipaddresspool", "edge", "metallb-system")["metadata"]["uid"]
    peer = {**peer, "address_pool": ["default"], "peer_port": 65000}
    settings["metallb_config"] = {"layer3": {"communities": {"quiet": "1:2"}, "metallb_peers": {"top": peer}}}
    with pytest.raises(Failure, match=r"BGPPeer metallb-system/top was refused: .*peerPort"):
        apply("metallb", metallb_addresses=["192.0.2.192/26"], **settings)
    url = "https://raw.githubusercontent.com/metallb/metallb/v0.99.0/config/manifests/metallb-native.yaml"
    with pytest.raises(Failure, match="404"):
        apply("metallb", metallb_enabled=True, metallb_version="0.99.0", download_checksums={url: "0" * 64})
    assert get("ipaddresspool", "edge", "metallb-system")["metadata"]["uid"] == uid

    assert not [note for note in apply()["notes"] if "metallb" in note]
    assert not get("crd", "ipaddresspools.metallb.io")
    assert not get("namespace", "metallb-system")


def test_local_path_is_the_default_class_and_needs_upstream_only_once(apply, get, tmp_path):
    settings = {"local_path_provisioner_enabled": True, "local_path_provisioner_claim_root": '/srv/my "disk"'}
    apply("local-path-provisioner", **settings)
    assert get("sc", "local-path")["metadata"]["annotations"]["storageclass.kubernetes.io/is-default-class"] == "true"
    config = json.loads(get("configmap", "local-path-config", "local-path-storage")["data"]["config.json"])
    assert config["nodePathMap"][0]["paths"] == ['/srv/my "disk"']
    shutil.rmtree(tmp_path / "mirror")
    assert not apply("local-path-provisioner", **settings)["changed"]


def test_a_custom_network_is_pruned_but_not_when_a_source_is_bad(apply, get, mirror, tmp_path):
    (tmp_path / "mirror/net.test").mkdir()
    for name, text in {
        "net.yml": yaml.safe_dump(config_map("net")),
        "bad.yml": "kind: [\n",
        "odd.yml": "apiVersion: odd.test/v1\nkind: Odd\nmetadata: {name: odd}\n",
    }.items():
        (tmp_path / "mirror/net.test" / name).write_text(text)
    network = partial(apply, "custom-cni", kube_network_plugin="custom")
    network(
        custom_cni_rbac_manifests=[{"definition": config_map("old")}], custom_cni_manifests="https://net.test/net.yml"
    )

    for entry, said in [
        ("https://net.test/bad.yml", "Cannot parse https://net.test/bad.yml: .*line"),
        ("https://net.test/odd.yml", "https://net.test/odd.yml: the cluster knows no kind Odd"),
        ("https://net.test/gone.yml", f"Cannot download {mirror}/net.test/gone.yml: .*404"),
        ({"url": "https://net.test/net.yml", "sha256": "0" * 64}, "net.yml has the checksum"),
    ]:
        with pytest.raises(Failure, match=f"custom-cni: .*{said}"):
            network(custom_cni_manifests=[{"definition": config_map("new")}, entry])
    assert get("configmap", "old") and not get("configmap", "new")

    assert network(custom_cni_manifests="https://net.test/net.yml")["changes"] == [
        "custom-cni: removed ConfigMap default/old"
    ]


def test_a_custom_network_comes_after_its_preinstall_and_rbac_manifests(apply, get, server):
    job = workload("Job", "prepare", "batch/v1", restartPolicy="Never", hostNetwork=True)
    job["spec"]["template"]["spec"]["tolerations"] = [{"operator": "Exists"}]
    del job["spec"]["selector"]
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "net", "namespace": "net"}}
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "net"}}
    network = partial(
        apply,
        "custom-cni",
        kube_network_plugin="custom",
        # The Deployment needs the pod network, and so is not awaited before it.
        custom_cni_preinstall_manifests=[{"definition": [job, workload("Deployment", "helper")]}],
        custom_cni_rbac_manifests=[{"definition": account}],
        custom_cni_manifests=[{"definition": [namespace, config_map("network")]}],
    )
    with pytest.raises(Failure, match="no kind Odd"):
        network(custom_cni_manifests=[{"definition": [namespace, {**namespace, "kind": "Odd"}]}])
    assert not get("job", "prepare")
    with ThreadPoolExecutor() as pool:
        running_now = pool.submit(network)
        until(lambda: get("serviceaccount", "net", "net"))
        with pytest.raises(TimeoutError):
            running_now.result(2)
        assert not get("configmap", "network")
        (pod,) = server.kubectl.query("pods", "--selector=app=prepare")
        set_status(server, pod, phase="Succeeded")
        created = [line.split()[2] for line in running_now.result()["changes"] if " created " in line]
    assert created == ["Namespace", "Job", "Deployment", "ServiceAccount", "ConfigMap"]
    assert not network()["changed"]


def test_the_operators_manifests_leave_only_when_told_to(apply, get, tmp_path):
    for name, text in {
        "base/kustomization.yaml": "resources: [map.yml]\n",
        "base/map.yml": "\ufeff" + yaml.safe_dump(config_map("app")).replace("\n", "\r\n"),
        "shop/kustomization.yaml": "resources: [../base]\nnamePrefix: shop-\n",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    apply("shop", kube_extra_manifests=[{"kustomize": str(tmp_path / "shop"), "namespace": "kube-public"}])
    assert "add {name: shop, state: absent}" in " ".join(apply()["notes"])
    assert get("configmap", "shop-app", "kube-public")
    result = apply("shop", kube_extra_manifests=[{"name": "shop", "state": "absent"}])
    assert result["changes"] == ["shop: removed ConfigMap kube-public/shop-app"]
    assert "shop" not in " ".join(apply()["notes"])


@pytest.fixture
def helm(server):
    return lambda *words: commands.run([str(tools.directory() / "helm"), f"--kubeconfig={server.kubeconfig}", *words])


@pytest.fixture
def chart(tmp_path):
    (tmp_path / "greeter/templates").mkdir(parents=True)
    (tmp_path / "greeter/Chart.yaml").write_text("apiVersion: v2\nname: greeter\nversion: 1.2.3\n")
    (tmp_path / "greeter/templates/map.yaml").write_text(
        '{{ if .Values.fail }}{{ fail (print "cannot use " .Values.fail) }}{{ end }}\n'
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }} }\n"
        'data: {word: {{ .Values.word | default "none" | toJson }} }\n'
    )
    return tmp_path / "greeter"


def test_a_helm_release_follows_its_values_and_leaves_only_when_told_to(apply, get, helm, chart):
    def release(check=False, **fields):
        entry = {"name": "hello", "namespace": "greetings", "chart": str(chart), **fields}
        return apply("hello", check=check, wait=True, kube_helm_releases=[entry])["changes"]

    apply()
    values = {"word": 'a, "b" = {{ c }} 😀'}
    assert release(check=True) == release(values=values) == ["hello: installed the Helm release greetings/hello"]
    assert get("configmap", "hello", "greetings")["data"] == values
    assert not release(values=values)

    helm("upgrade", "hello", str(chart), "--namespace=greetings", "--set=word=by-hand")
    assert release(values=values) == ["hello: upgraded the Helm release greetings/hello"]
    assert release()
    assert get("configmap", "hello", "greetings")["data"] == {"word": "none"}
    with pytest.raises(Failure, match=r"hello: .*cannot use \(a value\)"):
        release(values={"fail": PASSWORD})

    assert "add {name: hello, namespace: greetings, state: absent}" in " ".join(apply()["notes"])
    assert release(state="absent") == ["hello: removed the Helm release greetings/hello"]
    assert not get("configmap", "hello", "greetings")
    assert not release(state="absent")


def test_a_release_takes_nothing_of_a_manifest_along_and_is_not_taken_over(apply, get, server, chart):
    entry = {"name": "moved", "chart": str(chart)}
    manifest = {"name": "home", "definition": config_map("moved", word="none")}
    apply("moved", "home", kube_helm_releases=[entry], kube_extra_manifests=[manifest])
    with pytest.raises(Failure, match="would delete ConfigMap default/moved, which a manifest holds too"):
        apply("moved", kube_helm_releases=[{**entry, "state": "absent"}])

    order = decode(AddonPlan, registry.order(cluster(kube_helm_releases=[entry]), None))
    order = replace(order, kubectl=server.kubectl.program, steps=[replace(order.steps[-1], name="addon-x")])
    with pytest.raises(Failure, match="would take over the Helm release default/moved, which is yours"):
        runner.carry_out(order, str(server.kubeconfig), False)

    kept = config_map("moved", word="none")
    kept["metadata"]["annotations"] = {"helm.sh/resource-policy": "keep"}
    (chart / "templates/map.yaml").write_text(yaml.safe_dump(kept))
    apply("moved", kube_helm_releases=[entry])
    assert apply("moved", kube_helm_releases=[{**entry, "state": "absent"}])["changed"]
    assert get("configmap", "moved")


def test_a_chart_without_objects_is_installed(apply, chart):
    (chart / "templates/map.yaml").write_text("")
    entry = {"name": "empty", "chart": str(chart)}
    order = decode(AddonPlan, registry.order(cluster(kube_helm_releases=[entry]), None))
    programs = {name: str(tools.directory() / name) for name in ("kubectl", "helm")}
    assert review.manifests(replace(order, **programs, steps=order.steps[-1:])) == {"extra-empty.default.release": []}
    assert apply("empty", wait=True, kube_helm_releases=[entry])["changed"]
    assert apply("empty", kube_helm_releases=[{**entry, "state": "absent"}])["changed"]


def test_a_release_that_does_not_roll_out_says_why(apply, get, chart):
    (chart / "templates/app.yaml").write_text(yaml.safe_dump(workload("Deployment", "stuck")))
    release = partial(apply, "stuck", wait=True, kube_helm_releases=[{"name": "stuck", "chart": str(chart)}])
    # The second run finds the release deployed, and must not take that for rolled out.
    complaint = gives_up(get, release, "Deployment default/stuck", pods=1)
    assert complaint.startswith("stuck: Waited") and "0 of 1 pods" in complaint


def test_a_release_that_a_killed_run_left_pending_is_finished(apply, get, server, helm, chart, tmp_path):
    """Each time, Helm is killed while it waits for a hook, after it has made the release's objects."""
    hook = workload("Job", "hook", "batch/v1", restartPolicy="Never")
    hook["metadata"]["annotations"] = {"helm.sh/hook": "post-install,post-upgrade"}
    del hook["spec"]["selector"]
    (chart / "templates/hook.yaml").write_text(f"{{{{ if .Values.hook }}}}\n{yaml.safe_dump(hook)}{{{{ end }}}}")

    def release(**values):
        # Only Helm is killed here. A run that is killed with it rolls nothing back.
        entry = {"name": "cut", "chart": str(chart), "values": values, "rollback": False}
        return apply("cut", wait=True, kube_helm_releases=[entry])

    def kill_at_the_hook(start):
        with ThreadPoolExecutor() as pool:
            killed = pool.submit(start)
            until(lambda: get("job", "hook"))
            children = " ".join(path.read_text() for path in Path("/proc/self/task").glob("*/children")).split()
            (pid,) = (each for each in children if Path(f"/proc/{each}/comm").read_text() == "helm\n")
            os.kill(int(pid), signal.SIGKILL)
            assert isinstance(killed.exception(), Failure)
        server.kubectl.run("delete", "job", "hook")
        return json.loads(helm("status", "cut", "--output=json"))["info"]["status"]

    assert kill_at_the_hook(partial(release, word="one", hook=True)) == "pending-install"
    uid = get("configmap", "cut")["metadata"]["uid"]
    assert release(word="one")["changes"] == ["cut: installed the Helm release default/cut"]
    assert kill_at_the_hook(partial(release, word="two", hook=True)) == "pending-upgrade"
    assert get("configmap", "cut")["data"] == {"word": "two"}
    assert release(word="one")["changes"] == ["cut: upgraded the Helm release default/cut"]
    assert (get("configmap", "cut")["data"], get("configmap", "cut")["metadata"]["uid"]) == ({"word": "one"}, uid)
    assert not release(word="one")["changed"]

    assert kill_at_the_hook(partial(helm, "upgrade", "cut", str(chart), "--set=hook=true")) == "pending-upgrade"
    with pytest.raises(Failure, match="Somebody else's Helm left the Helm release default/cut pending-upgrade"):
        release(word="one")


def test_one_dashboard_leaves_only_when_the_other_is_sound(apply, get, helm, chart, tmp_path):
    repository = tmp_path / "mirror/kubernetes-sigs.github.io/headlamp"

    def publish():
        """The test's own chart, at the place where the preset looks."""
        helm("package", str(chart), f"--destination={repository}")
        helm("repo", "index", str(repository))
        index = repository / "index.yaml"
        index.write_text(index.read_text().replace("  greeter:", "  headlamp:"))

    publish()
    twin = {**config_map("headlamp", word="other"), "metadata": {"name": "headlamp", "namespace": "kube-system"}}
    for name, text in {
        "bad": "kind: [\n",
        "odd": "apiVersion: odd.test/v1\nkind: Odd\nmetadata: {name: odd}\n",
        "wrong": yaml.safe_dump({**config_map("wrong"), "colour": "red"}),
        "empty": "",
        "sound": yaml.safe_dump(twin),
    }.items():
        (repository / name).write_text(text)
    dashboard = partial(apply, "dashboard", dashboard_enabled=True, headlamp_version="1.2.3")
    base = "https://kubernetes-sigs.github.io/headlamp"

    def word():
        return get("configmap", "headlamp", "kube-system")["data"]["word"]

    dashboard()
    for name, said in {
        "gone": "404",
        "bad": "parse",
        "odd": "no kind",
        "wrong": "colour",
        "empty": "no object",
    }.items():
        with pytest.raises(Failure, match=f"dashboard: .*{said}"):
            dashboard(dashboard_url=f"{base}/{name}")
    assert word() == "none"
    predicted = dashboard(dashboard_url=f"{base}/sound", check=True)["changes"]
    assert dashboard(dashboard_url=f"{base}/sound")["changes"] == predicted
    for settings, said in ({"headlamp_version": "9.9.9"}, "no chart"), ({"headlamp_values": {"fail": "x"}}, "use x"):
        with pytest.raises(Failure, match=f"dashboard: .*{said}"):
            dashboard(**settings)
    assert word() == "other"
    dashboard()
    assert word() == "none"

    # A preset takes patches and images as manifests do.
    (chart / "templates/app.yaml").write_text(yaml.safe_dump(workload("Deployment", "board")))
    publish()
    patch = {"target": {"kind": "ConfigMap"}, "patch": {"data": {"word": "yes 😀"}}}
    edits = {"dashboard_patches": [patch], "dashboard_images": {"example.com/a": "example.com/b:2"}}
    assert dashboard(**edits)["changed"] and not dashboard(**edits)["changed"]
    assert pod_spec(get("deployment", "board", "kube-system"))["containers"][0]["image"] == "example.com/b:2"
    with pytest.raises(Failure, match="dashboard: Patch 1 matches no object"):
        dashboard(dashboard_patches=[{**patch, "target": {"kind": "Secret"}}])
    assert word() == "yes 😀"


def test_manifests_for_review_are_whole_and_hold_no_secret(mirror, chart, tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/map.yml").write_text(
        yaml.safe_dump(config_map("app", url=f"https://me@b.test:{PASSWORD}@a.test"))
    )
    generator = [{"name": "made", "literals": [f"key={PASSWORD}"]}]
    kustomization = {"resources": ["map.yml"], "namePrefix": "shop-", "secretGenerator": generator}
    (tmp_path / "shop/kustomization.yaml").write_text(yaml.safe_dump(kustomization))
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a", "annotations": {"copy": PASSWORD}}}
    patch = {"target": {"name": "a"}, "patch": {"stringData": {"key": PASSWORD}}}
    peer = {"peer_address": "192.0.2.1", "peer_asn": 1, "my_asn": 2, "address_pool": ["default"], "password": PASSWORD}
    (chart / "templates/uses.yaml").write_text(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: uses}\ndata:\n"
        "  flag: -p{{ .Values.word }}\n  url: x?p={{ urlquery .Values.odd }}\n"
        "  file: |\n    a: {{ toJson .Values.odd }}\n    b: {{ nindent 6 .Values.lines }}\n"
    )
    values = {"word": PASSWORD, "odd": "battery & <staple>", "lines": "battery one\nbattery two"}
    reviewed = cluster(
        download_mirror=mirror,
        coredns_resources={"limits": {"memory": "1Gi"}},
        metallb_addresses=["192.0.2.200-192.0.2.250"],
        metallb_config={"layer3": {"metallb_peers": {"router": peer}}},
        kube_extra_manifests=[str(tmp_path / "shop"), {"name": "a", "definition": secret, "patches": [patch]}],
        kube_helm_releases=[{"name": "hello", "chart": str(chart), "values": values}],
    )
    programs = {name: str(tools.directory() / name) for name in ("kubectl", "helm")}
    order = replace(decode(AddonPlan, registry.order(reviewed, None)), **programs)
    files = render.of_manifests(review.manifests(order, str(tmp_path / "cache")))
    whole = "".join(files.values())
    assert "battery" not in whole and base64.b64encode(PASSWORD.encode()).decode() not in whole
    assert not (tmp_path / "cache").exists()

    def shown(name, kind):
        return next(each for each in yaml.safe_load_all(files[f"manifests/{name}.yml"]) if each["kind"] == kind)

    assert pod_spec(shown("addon-coredns", "Deployment"))["containers"][0]["resources"]["limits"] == {"memory": "1Gi"}
    assert len(pod_spec(shown("addon-metallb", "Deployment"))["tolerations"]) == 3
    assert shown("extra-shop", "ConfigMap")["metadata"]["name"] == "shop-app"
    assert shown("extra-shop", "Secret")["data"] == shown("extra-a", "Secret")["data"] == {"key": "(hidden)"}
    assert shown("extra-hello.default.release", "ConfigMap")["data"] == {"word": "(hidden)"}


def test_a_chart_of_a_repository_comes_through_the_mirror_and_is_verified(apply, get, helm, chart, tmp_path):
    repository = tmp_path / "mirror/charts.test"
    helm("package", str(chart), f"--destination={repository}")
    helm("repo", "index", str(repository), "--url=https://charts.test")
    entry = {"name": "far", "repo": "https://charts.test", "chart": "greeter", "version": "1.2.3"}
    with pytest.raises(Failure, match=r"lists no chart greeter 9\.9\.9\. It has 1\.2\.3"):
        apply("far", kube_helm_releases=[{**entry, "version": "9.9.9"}])
    archive = repository / "greeter-1.2.3.tgz"
    sound = archive.read_bytes()
    archive.write_bytes(sound + b"\0")
    with pytest.raises(Failure, match=f"has the checksum .*, not {hashlib.sha256(sound).hexdigest()}"):
        apply("far", kube_helm_releases=[entry])
    archive.write_bytes(sound)
    apply("far", kube_helm_releases=[entry])
    assert get("configmap", "far")


def test_the_release_of_an_add_on_that_is_switched_off_leaves_without_helm(server, get, helm, chart):
    order = decode(
        AddonPlan, registry.order(cluster(kube_helm_releases=[{"name": "preset", "chart": str(chart)}]), None)
    )
    order = replace(order, kubectl=server.kubectl.program, helm=str(tools.directory() / "helm"))
    runner.carry_out(replace(order, steps=[replace(order.steps[-1], name="addon-x")]), str(server.kubeconfig), False)
    assert get("configmap", "preset")
    result = runner.carry_out(replace(order, helm="", steps=[]), str(server.kubeconfig), False)
    assert result["changes"] == ["x: removed the Helm release default/preset"]
    assert not get("configmap", "preset")
    assert "preset" not in helm("list")


def test_calico_gets_the_pod_range_and_vxlan(apply, get):
    apply("calico", kube_network_plugin="calico")
    (node,) = pod_spec(get("daemonset", "calico-node", "kube-system"))["containers"]
    variables = {each["name"]: each.get("value") for each in node["env"]}
    assert [variables[f"CALICO_IPV4POOL_{name}"] for name in ("CIDR", "VXLAN", "IPIP")] == [PODS, "Always", "Never"]
    probes = [node[f"{name}Probe"]["exec"]["command"] for name in ("liveness", "readiness")]
    assert probes == [["/bin/calico-node", "-felix-live"], ["/bin/calico-node", "-felix-ready"]]
    assert get("configmap", "calico-config", "kube-system")["data"]["calico_backend"] == "vxlan"
    assert not apply("calico", kube_network_plugin="calico")["changed"]


def test_calicos_probes_stay_those_of_its_version(server):
    """From 3.33 on, they call another program."""
    probe = ["calico", "component", "node", "health", "--felix-live"]
    probes = {f"{name}Probe": {"exec": {"command": [*probe, "--bird-live"]}} for name in ("liveness", "readiness")}
    later = workload("DaemonSet", "calico-node", containers=[{"name": "calico-node", "image": "a", **probes}])
    (step,) = (each for each in registry.steps(cluster(kube_network_plugin="calico"), None) if each.title == "calico")
    own = [each for each in step.patches if each["target"]["kind"] == "DaemonSet"]
    ((_, patched),) = patches.apply(server.kubectl, [("later", later)], own)
    assert [pod_spec(patched)["containers"][0][name]["exec"]["command"] for name in probes] == [probe, probe]


def test_the_tigera_operator_gets_an_installation(apply, get):
    settings = {"kube_network_plugin": "calico-tigera", "calico_vxlan_mode": "Never", "calico_ipip_mode": "crosssubnet"}
    apply("calico-tigera", **settings)
    network = get("installation", "default")["spec"]["calicoNetwork"]
    assert [(pool["cidr"], pool["encapsulation"]) for pool in network["ipPools"]] == [(PODS, "IPIPCrossSubnet")]
    assert network["bgp"] == "Enabled"
    assert not apply("calico-tigera", **settings)["changed"]


def test_an_object_that_moves_to_a_later_entry_stays(apply, get):
    def entries(first, second):
        sets = {"early": first, "later": second}
        return [{"name": name, "definition": [config_map(each) for each in names]} for name, names in sets.items()]

    apply("early", "later", kube_extra_manifests=entries(["stays", "moves", "goes"], ["other"]))
    uid = get("configmap", "moves")["metadata"]["uid"]
    moved = entries(["stays"], ["other", "moves"])
    apply("early", "later", kube_extra_manifests=moved)
    assert get("configmap", "moves")["metadata"]["uid"] == uid and not get("configmap", "goes")
    assert not apply("early", "later", kube_extra_manifests=moved)["changed"]


def test_no_object_changes_hands_between_an_addon_and_the_operator(apply, get, server):
    apply("coredns")
    theirs = {**config_map("coredns"), "metadata": {"name": "coredns", "namespace": "kube-system"}}
    with pytest.raises(Failure, match="belongs to addon-coredns"):
        apply("coredns", "mine", kube_extra_manifests=[{"name": "mine", "definition": theirs}])
    server.kubectl.run("create", "serviceaccount", "metrics-server", "--namespace=kube-system")
    with pytest.raises(Failure, match="somebody else made it"):
        apply("metrics-server")
    apply()
    assert get("serviceaccount", "metrics-server", "kube-system")
    server.kubectl.run("delete", "serviceaccount", "metrics-server", "--namespace=kube-system")
