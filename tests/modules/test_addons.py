"""The add-ons against a real API server. No pod runs there: where one must seem to, the test writes its status."""

import hashlib
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from ansible_collections.keelson.k8s.plugins.module_utils import commands
from ansible_collections.keelson.k8s.plugins.module_utils.addons import applying
from ansible_collections.keelson.k8s.plugins.module_utils.addons.order import parsed
from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.module_utils.waiting import NotYet, wait_for
from ansible_collections.keelson.k8s.plugins.plugin_utils.addons import registry
from lab import tools
from tests.modules.apiserver import UPSTREAM_FILES, running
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
    (tmp_path / "mirror/raw.githubusercontent.com").symlink_to(UPSTREAM_FILES / "raw.githubusercontent.com")
    with serving(tmp_path / "mirror") as url:
        yield url


@pytest.fixture
def apply(server, mirror, tmp_path):
    """Apply the add-ons with these titles, which removes all others."""

    def run(*titles, check=False, wait=False, **settings):
        settings = {"download_mirror": mirror, "kube_pods_subnet": PODS, "kube_wait_timeout": 60, **settings}
        order = parsed(registry.order(cluster(**settings), None))
        steps = [replace(step, wait=wait) for step in order.steps if step.title in titles]
        assert {step.title for step in steps} == set(titles)
        order = replace(order, kubectl=server.kubectl.program, helm=str(tools.directory() / "helm"), steps=steps)
        return applying.carry_out(order, str(server.kubeconfig), check, str(tmp_path / "cache"))

    return run


def pod_spec(workload):
    return workload["spec"]["template"]["spec"]


def config_map(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def mark_ready(server, selector):
    status = json.dumps({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}})
    pods = server.kubectl.query("pods", "--namespace=kube-system", f"--selector={selector}")
    for pod in pods:
        flags = ("--namespace=kube-system", "--subresource=status", f"--patch={status}")
        server.kubectl.run("patch", "pod", pod["metadata"]["name"], *flags)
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
    with pytest.raises(Failure, match=r"(?s)Waited 2 s .* kube-system/coredns: 0 of 1 pods .*Pod kube-system/coredns-"):
        apply("coredns", "late", wait=True, kube_wait_timeout=2, **settings)
    assert not get("configmap", "late")
    with ThreadPoolExecutor() as pool:
        running_now = pool.submit(apply, "coredns", "late", wait=True, **settings)
        assert mark_ready(server, "k8s-app=kube-dns")
        assert running_now.result()["changes"] == ["late: created ConfigMap default/late"]


def test_a_node_that_is_down_does_not_hold_up_a_daemon_set(apply, server):
    def node(name, ready):
        metadata = {"name": name, "labels": {"kubernetes.io/os": "linux"}}
        status = {"conditions": [{"type": "Ready", "status": ready}]}
        return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status}

    def one_pod_of_two_ready():
        pods = server.kubectl.query("pods", "--namespace=kube-system", "--selector=k8s-app=kube-proxy")
        if len(pods) != 2:
            raise NotYet(f"{len(pods)} pods")
        server.kubectl.run("label", "pod", "--namespace=kube-system", pods[0]["metadata"]["name"], "runs=yes")
        mark_ready(server, "runs=yes")

    for each in (node("up", "True"), node("down", "True")):
        server.kubectl.run("create", "--filename=-", stdin=json.dumps(each))
    try:
        apply("kube-proxy")
        wait_for("two pods", one_pod_of_two_ready, 30)
        with pytest.raises(Failure, match="of 2 pods are available"):
            apply("kube-proxy", wait=True, kube_wait_timeout=1)
        patch = json.dumps({"status": node("down", "Unknown")["status"]})
        server.kubectl.run("patch", "node", "down", "--subresource=status", f"--patch={patch}")
        assert not apply("kube-proxy", wait=True)["changed"]
    finally:
        server.kubectl.run("delete", "nodes", "up", "down")


def test_flannel_is_upstreams_but_for_the_range_the_interface_and_the_api_address(apply, get):
    apply("flannel")
    (path,) = UPSTREAM_FILES.glob("**/kube-flannel.yml")
    theirs = {item["kind"]: item for item in yaml.safe_load_all(path.read_text())}
    ours = {kind: get(kind, item["metadata"]["name"], "kube-flannel") for kind, item in theirs.items()}

    assert ours["Namespace"]["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] == "privileged"
    assert ours["ServiceAccount"]
    assert ours["ClusterRole"]["rules"] == theirs["ClusterRole"]["rules"]
    assert ours["ClusterRoleBinding"]["subjects"] == theirs["ClusterRoleBinding"]["subjects"]
    for name, text in theirs["ConfigMap"]["data"].items():
        assert json.loads(ours["ConfigMap"]["data"][name]) == json.loads(text.replace("10.244.0.0/16", PODS))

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
    assert len(pod_spec(get("deployment", "controller", "metallb-system"))["tolerations"]) == 2

    peer = {"peer_address": "192.0.2.1", "peer_asn": 64500, "my_asn": 64501, "address_pool": ["edge"]}
    peer |= {"password": PASSWORD, "communities": ["quiet"], "localpref": 50, "multihop": True}
    settings["metallb_config"] = {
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
    assert not apply("metallb", **settings)["changed"]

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


def test_a_release_that_does_not_roll_out_says_why(apply, chart):
    pod = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "a", "image": "example.com/a"}]}}
    spec = {"selector": {"matchLabels": {"a": "b"}}, "template": pod}
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "stuck"}, "spec": spec}
    (chart / "templates/app.yaml").write_text(yaml.safe_dump(deployment))
    with pytest.raises(Failure, match=r"(?s)stuck: `helm` failed.*Deployment default/stuck: 0 of 1 pods are available"):
        apply("stuck", wait=True, kube_wait_timeout=3, kube_helm_releases=[{"name": "stuck", "chart": str(chart)}])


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
    order = parsed(registry.order(cluster(kube_helm_releases=[{"name": "preset", "chart": str(chart)}]), None))
    order = replace(order, kubectl=server.kubectl.program, helm=str(tools.directory() / "helm"))
    applying.carry_out(replace(order, steps=[replace(order.steps[-1], name="addon-x")]), str(server.kubeconfig), False)
    assert get("configmap", "preset")
    result = applying.carry_out(replace(order, helm="", steps=[]), str(server.kubeconfig), False)
    assert result["changes"] == ["x: removed the Helm release default/preset"]
    assert not get("configmap", "preset")
    assert "preset" not in helm("list")


def test_calico_gets_the_pod_range_and_vxlan(apply, get):
    apply("calico", kube_network_plugin="calico")
    (node,) = pod_spec(get("daemonset", "calico-node", "kube-system"))["containers"]
    variables = {each["name"]: each.get("value") for each in node["env"]}
    assert [variables[f"CALICO_IPV4POOL_{name}"] for name in ("CIDR", "VXLAN", "IPIP")] == [PODS, "Always", "Never"]
    assert "bird" not in json.dumps([node["readinessProbe"], node["livenessProbe"]])
    assert get("configmap", "calico-config", "kube-system")["data"]["calico_backend"] == "vxlan"
    assert not apply("calico", kube_network_plugin="calico")["changed"]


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
