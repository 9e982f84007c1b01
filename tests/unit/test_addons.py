"""What the controller makes of the add-ons' settings."""

import json
import os
import re

import jinja2
import pytest
from ansible import context

from ansible_collections.keelson.k8s.plugins.module_utils import proxy, sealing
from ansible_collections.keelson.k8s.plugins.module_utils.addons import helm
from ansible_collections.keelson.k8s.plugins.module_utils.addons.order import AddonPlan
from ansible_collections.keelson.k8s.plugins.module_utils.decoder import decode
from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.plugin_utils import actions
from ansible_collections.keelson.k8s.plugins.plugin_utils.addons import registry
from ansible_collections.keelson.k8s.plugins.plugin_utils.addons.extra import values_files
from ansible_collections.keelson.k8s.plugins.plugin_utils.problems import Problems
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings import kinds
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings.core import NETWORKS, Settings
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings.declaration import declarations
from tests.unit.addon_clusters import cluster
from tests.unit.fleet import running

PASSWORD = "correct-horse-battery"
CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: one}\n"
POOL = {"address_pools": {"edge": {"ip_range": ["198.51.100.0/28"]}}}
PEER = {"peer_address": "192.0.2.1", "peer_asn": 64500, "my_asn": 64501, "address_pool": ["edge"]}


def steps(template=None, **settings):
    return {step.title: step for step in reversed(ordered(template, **settings))}


def ordered(template=None, **settings):
    return decode(AddonPlan, json.loads(json.dumps(registry.order(cluster(**settings), template)))).steps


def one(step, kind):
    (found,) = (item for item in step.definitions if item["kind"] == kind)
    return found


def corefile(**settings):
    return one(steps(**settings)["coredns"], "ConfigMap")["data"]["Corefile"]


def judged(**settings):
    problems = Problems()
    registry.check(cluster(**settings), problems)
    return problems


def test_no_setting_is_declared_twice():
    names = [name for group in (Settings, *registry.setting_groups().values()) for name in declarations(group)]
    assert len(names) == len(set(names))


def test_an_inventory_without_variables_gets_a_sound_cluster():
    assert {step.title for step in ordered()} == {"kube-proxy", "flannel", "coredns", "metrics-server"}
    assert not judged().errors + judged().warnings
    assert not registry.needs_helm(cluster())


@pytest.mark.parametrize("network", NETWORKS)
def test_one_network_comes_before_dns_and_the_operators_own_come_last(network):
    settings = {"custom_cni_manifests": ["https://example.com/net.yml"], "kube_network_plugin": network}
    found = ordered(kube_extra_manifests=["https://example.com/app.yml"], metrics_server_enabled=False, **settings)
    titles = [step.title.removesuffix("-cni") for step in found]
    assert set(titles[:-2]) == {"kube-proxy", network} - {"bridge", "foreign", "none"}
    assert titles[-2:] == ["coredns", "app"]
    assert found[-2].wait == (network != "none")


def test_an_unset_version_stays_as_recorded_until_kubernetes_moves_to_another_minor():
    born = registry.versions({"cilium_version": "1.21.3"}, {}, "1.33.4")
    assert set(born) == {
        "flannel",
        "calico",
        "cilium",
        "metallb",
        "metrics_server",
        "headlamp",
        "local_path_provisioner",
        "kube_router",
        "traefik",
        "gateway_api",
        "cert_manager",
    }
    assert (born["metrics_server"], born["cilium"]) == ("0.8.1", "1.21.3")
    recorded = {**born, "kubernetes": "1.33.4", "headlamp": "0.40.0"}
    assert registry.versions({}, recorded, "1.33.9") == {**born, "headlamp": "0.40.0"}
    assert registry.versions({}, recorded, "1.34.3") == {**born, "metrics_server": "0.9.0"}
    assert registry.versions({"metrics_server_version": "0.8.0"}, recorded, "1.34.3")["metrics_server"] == "0.8.0"


def test_a_version_that_was_set_once_is_recorded():
    fleet = running("cp1", "w1", dashboard_enabled=True, headlamp_version="0.40.0")
    outcome = fleet.plan(headlamp_version=None)
    assert outcome.record.versions["headlamp"] == "0.40.0" and not outcome.work


def test_a_run_of_the_add_ons_alone_records_their_versions_and_no_other():
    fleet = running("cp1", "w1", runc_version="1.4.0")
    assert "addon_versions" not in fleet.plan(roles=["addons"], runc_version="1.4.3").steps
    steps = fleet.plan(roles=["addons"], runc_version="1.4.3", flannel_version="0.46.0").steps
    fleet.finds_record("cp1", **steps["addon_versions"]["cp1"])
    versions = fleet.plan(runc_version=None).record.versions
    assert (versions["flannel"], versions["runc"]) == ("0.46.0", "1.4.0")


def test_a_record_without_the_add_ons_gains_them_and_nothing_restarts():
    fleet = running("cp1", "w1", kube_version="1.33.4")
    whole = fleet.seen["cp1"].record.versions
    older = {name: whole[name] for name in whole.keys() - registry.versions({}, {}, "1.33.4").keys()}
    outcome = fleet.finds_record("cp1", "w1", versions=older).plan()
    assert outcome.work == {"record": ["cp1", "w1"]}
    assert outcome.record.versions == whole and whole["metrics_server"] == "0.8.1"


def test_the_recorded_version_is_the_one_that_is_applied():
    url = "https://raw.githubusercontent.com/metallb/metallb/v0.15.0/config/manifests/metallb-native.yaml"
    old = cluster(metallb_enabled=True, dashboard_enabled=True, download_checksums={url: "ab" * 32})
    old.versions.update(metallb="0.15.0", headlamp="0.40.0", flannel="0.28.10")
    found = {step.title: step for step in decode(AddonPlan, registry.order(old, None)).steps}
    assert [(source.url, source.sha256) for source in found["metallb"].sources] == [(url, "ab" * 32)]
    assert found["dashboard"].release.version == "0.40.0"
    assert "flannel:v0.28.10" in json.dumps(found["flannel"].definitions)


def test_a_template_is_compiled_once(monkeypatch):
    first = ordered()
    monkeypatch.delattr(jinja2.Environment, "compile")
    assert ordered() == first


def test_kube_proxy_follows_its_settings():
    step = steps(
        kube_proxy_mode="nftables",
        kube_feature_gates=["A=true", "B=true"],
        kube_proxy_feature_gates=["B=false"],
        kube_proxy_config_extra_args={"ipvs": {"scheduler": 'a "b"\n😀'}, "healthzBindAddress": "0.0.0.0:999"},
    )["kube-proxy"]
    data = one(step, "ConfigMap")["data"]
    config = json.loads(data["config.conf"])
    assert (config["mode"], config["featureGates"]) == ("nftables", {"A": True, "B": False})
    assert config["ipvs"] == {"strictARP": False, "scheduler": 'a "b"\n😀'}
    assert "https://127.0.0.1:6444" in data["kubeconfig.conf"]
    (container,) = one(step, "DaemonSet")["spec"]["template"]["spec"]["containers"]
    assert container["readinessProbe"]["httpGet"]["port"] == 999
    assert "kube-proxy" not in steps(kube_proxy_remove="yes", kube_network_plugin="cilium")


@pytest.mark.parametrize(
    ("name_servers", "forward"),
    [
        ({}, "/etc/resolv.conf"),
        ({"w1": None}, "/etc/resolv.conf"),
        ({"w1": []}, "192.0.2.53"),
        ({"w1": ["127.0.0.1"]}, "192.0.2.53"),
        ({"cp1": [], "w1": [], "w2": ["127.0.0.53"]}, None),
    ],
)
def test_coredns_forwards_only_to_servers_that_pods_can_reach(name_servers, forward):
    text = corefile(name_servers=name_servers)
    assert f"forward . {forward} {{" in text if forward else "forward" not in text
    assert ("upstream_dns_servers" in " ".join(registry.notes(cluster(name_servers=name_servers)))) == (not forward)


@pytest.mark.parametrize(
    ("settings", "replicas", "crowded"),
    [
        ({"workers": 0}, 1, "ScheduleAnyway"),
        ({"workers": 1}, 2, "ScheduleAnyway"),
        ({"workers": 2}, 2, "DoNotSchedule"),
        ({"workers": 63}, 4, "DoNotSchedule"),
        ({"workers": 2, "coredns_replicas": 5}, 5, "ScheduleAnyway"),
        ({"workers": 2, "node_taints": ["gpu:NoSchedule"]}, 1, "ScheduleAnyway"),
    ],
)
def test_coredns_replicas_fit_the_nodes(settings, replicas, crowded):
    spec = one(steps(**settings)["coredns"], "Deployment")["spec"]
    assert spec["replicas"] == replicas
    assert spec["template"]["spec"]["topologySpreadConstraints"][0]["whenUnsatisfiable"] == crowded


def test_a_leaving_coredns_answers_until_its_probe_has_given_up_and_kube_proxy_has_heard():
    (container,) = one(steps()["coredns"], "Deployment")["spec"]["template"]["spec"]["containers"]
    probe = container["readinessProbe"]
    lame = int(re.search(r"lameduck (\d+)s", corefile())[1])
    assert lame >= probe["periodSeconds"] * probe.get("failureThreshold", 3) + 3


def test_metrics_server_verifies_kubelets():
    text = json.dumps(steps(metrics_server_version="v0.8.1")["metrics-server"].definitions)
    assert "metrics-server:v0.8.1" in text
    assert "--kubelet-certificate-authority" in text
    assert "kubelet-insecure-tls" not in text


@pytest.mark.parametrize(
    ("settings", "ignores_label"),
    [({"workers": 0}, True), ({"workers": 1}, False), ({"workers": 0, "kube_schedule_on_control_plane": True}, False)],
)
def test_metallb_announces_from_control_plane_hosts_only_if_there_are_no_others(settings, ignores_label):
    step = steps(metallb_addresses=["192.0.2.200 - 192.0.2.250"], **settings)["metallb"]
    assert ("--ignore-exclude-lb" in json.dumps(step.patches)) == ignores_label


def test_metallb_runs_when_it_has_a_pool_unless_switched_off():
    assert "metallb" in steps(metallb_config=POOL)
    assert "metallb" not in steps(metallb_config=POOL, metallb_enabled="no")


def test_presets_are_helm_releases():
    settings = {"kube_network_plugin": "cilium", "dashboard_enabled": True, "kube_proxy_remove": True, "workers": 0}
    found = steps(cilium_values={"operator": {"debug": True}}, dashboard_nodeselector={"a": "b"}, **settings)
    cilium, headlamp = found["cilium"].release.values, found["dashboard"].release.values
    assert (cilium["ipam"], cilium["kubeProxyReplacement"]) == ({"mode": "kubernetes"}, True)
    assert cilium["operator"] == {"replicas": 1, "rollOutPods": True, "debug": True}
    assert (headlamp["clusterRoleBinding"], headlamp["nodeSelector"]) == ({"create": False}, {"a": "b"})
    assert registry.needs_helm(cluster(**settings))
    assert not registry.needs_helm(cluster(dashboard_url="https://example.com/board.yml"))


def test_urls_go_through_the_mirror_and_are_verified_or_warned_of():
    url, digest = "https://example.com/app.yml", "ab" * 32
    settings = {"download_mirror": "http://mirror.test/", "kube_extra_manifests": [url]}
    (source,) = steps(download_checksums={url: f"sha256:{digest}"}, **settings)["app"].sources
    assert (source.url, source.sha256) == ("http://mirror.test/example.com/app.yml", digest)
    assert judged(**settings).warnings == [f"kube_extra_manifests: nothing verifies {url}. Give its sha256."]
    assert not judged(kube_extra_manifests=[{"url": url, "sha256": digest.upper()}]).warnings


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"metallb_addresses": "192.0.2.0/28"}, "in metallb_addresses overlaps the address 192.0.2.11 of cp1"),
        ({"metallb_addresses": "192.0.2.13", "name_servers": {"w2": None}}, "192.0.2.13 of w2"),
        ({"metallb_addresses": "10.233.63.250-10.233.64.1"}, "overlaps kube_pods_subnet"),
        ({"metallb_addresses": "10.233.0.9"}, "overlaps kube_service_addresses"),
        ({"metallb_addresses": "198.51.100.3", "metallb_config": POOL}, "the pool edge of metallb_config overlaps"),
        ({"metallb_addresses": "198.51.100.3", "kube_proxy_mode": "ipvs"}, "kube_proxy_strict_arp"),
        ({"metallb_config": {**POOL, "layer2": ["egde"]}}, "announces the pool egde"),
        (
            {"metallb_config": {**POOL, "layer3": {"metallb_peers": {"a": {**PEER, "communities": ["x"]}}}}},
            "community x",
        ),
        ({"metallb_enabled": True, "metallb_version": "V0.15.0"}, "no digest. Set it to 0.16.1, or give the digest"),
        ({"flannel_version": "0.26.7"}, "Use 0.28.9 or later"),
        ({"kube_proxy_remove": True}, "cannot serve Services without it"),
        ({"kube_network_plugin": "custom"}, "custom_cni_manifests is empty"),
        ({"kube_network_plugin": "calico-tigera", "calico_ipip_mode": "always"}, "VXLAN or IP-in-IP"),
        ({"upstream_dns_servers": ["127.0.0.53"]}, "would ask itself"),
        ({"coredns_stub_zones": {"corp.test": "10.233.0.3:53"}}, "would ask itself"),
        ({"coredns_stub_zones": {"Cluster.Local.": "192.0.2.1"}}, "the cluster's own domain"),
        ({"metrics_server_metric_resolution": 5}, "10s or more"),
        ({"dashboard_url": "https://a.test/a", "dashboard_nodeselector": {"a": "b"}}, "Use dashboard_patches"),
        ({"kube_extra_manifests": ["/nowhere/app.yml"]}, "Cannot read /nowhere/app.yml: No such file"),
        ({"kube_extra_manifests": ["/nowhere/app.yml.j2"]}, "Cannot read /nowhere/app.yml.j2: No such file"),
        ({"kube_extra_manifests": ["https://a.test/app.yml", "https://b.test/app.yaml"]}, "entry named app"),
        ({"kube_helm_releases": [{"name": "a", "chart": "/nowhere/a"}]}, "Cannot read /nowhere/a"),
    ],
)
def test_refusals(settings, said):
    assert said in "\n".join(judged(**settings).errors)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"metallb_addresses": ["192.0.2.250-192.0.2.200"]}, "write 192.0.2.200-192.0.2.250"),
        ({"metallb_config": {"layer3": {"metallb_peers": {"a": {"password": PASSWORD}}}}}, "Give peer_address"),
        ({"upstream_dns_servers": ["192.0.2.1 }"]}, "Give an IPv4 address"),
        ({"kube_extra_manifests": ["a.yml", {"flie": "b.yml"}]}, "Entry 2: It has the key 'flie'"),
        ({"kube_extra_manifests": [{"definition": {"kind": "Secret", "data": PASSWORD}}]}, "Give it a name"),
        ({"kube_helm_releases": [{"name": "a", "chart": "a", "repo": "https://a.test"}]}, "Give version"),
        ({"kube_helm_releases": [{"name": "a", "chart": "x/a", "version": "1.0.0"}]}, "Give repo"),
        ({"kube_helm_releases": [{"name": "a", "chart": f"oci://a:{PASSWORD}@a/a", "version": "1"}]}, "Logins go in"),
        ({"download_servers": [f"https://a:{PASSWORD}@a.test"]}, "without user and password"),
        ({"download_servers": [{"url": "a.test", "password": PASSWORD}]}, "Give both"),
        ({"download_servers": [{"url": "a.test", "ca": "ca.pem"}]}, "src: FILE"),
    ],
)
def test_malformed_settings_name_the_remedy_and_no_secret(settings, said):
    with pytest.raises(Failure, match=said) as failure:
        cluster(**settings)
    assert PASSWORD not in str(failure.value)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (f"{CONFIG_MAP}---\nkind: Secret\nstringData:\n  a: {PASSWORD}: b\n".encode(), ", line 7: not valid YAML"),
        (b"- just\n- a list\n", " holds something that is no Kubernetes object"),
        (f"# café\n{CONFIG_MAP}".encode("latin-1"), " is not UTF-8"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, content, said):
    (tmp_path / "app.yml").write_bytes(content)
    (error,) = judged(kube_extra_manifests=[str(tmp_path)]).errors
    assert f"{tmp_path}/app.yml{said}" in error
    assert PASSWORD not in error


def test_templates_are_rendered_and_then_judged(tmp_path):
    path = tmp_path / "App_One.yml.j2"
    path.write_text("{{ not yaml")
    assert not judged(kube_extra_manifests=[str(path)]).errors
    assert steps(lambda _: CONFIG_MAP, kube_extra_manifests=[str(path)])["app-one"].sources[0].text == CONFIG_MAP
    with pytest.raises(Failure, match=r"App_One\.yml\.j2, line 1: not valid YAML"):
        steps(lambda _: "a: b: c", kube_extra_manifests=[str(path)])


def test_a_kustomization_takes_along_only_the_files_that_it_names(tmp_path):
    for name, text in {
        "base/kustomization.yaml": "resources: [map.yml]\n",
        "base/map.yml": CONFIG_MAP,
        "live/kustomization.yaml": "resources: [../base]\nconfigMapGenerator: [{name: two, files: [key=data.txt]}]\n",
        "live/data.txt": "text",
        "live/private.txt": PASSWORD,
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (source,) = steps(kube_extra_manifests=[str(tmp_path / "live")])["live"].sources
    assert source.root == "live"
    assert set(source.files) == {"base/kustomization.yaml", "base/map.yml", "live/kustomization.yaml", "live/data.txt"}


def test_every_bad_entry_is_named_at_once():
    releases = [{"name": "a"}, {"name": "b", "chart": "b"}, {"name": "c", "chart": "c", "timeout": "soon", "wait": 2}]
    with pytest.raises(Failure, match=r"Entry 1: Give chart\. Entry 3: At 'timeout': .* At 'wait': "):
        cluster(kube_helm_releases=releases)


def test_a_new_cluster_gets_helm_4_and_an_older_one_keeps_its_own():
    assert running("cp1").plan().record.versions["helm"].startswith("4.")
    assert running("cp1", helm_version="3.21.4").plan(helm_version=None).record.versions["helm"] == "3.21.4"


def test_a_release_keeps_the_digest_that_clusters_hold():
    entry = {"name": "a", "repo": "https://a.test", "chart": "a", "version": "1.0.0", "values": {"a": 1}}
    for more in ({}, {"timeout": "1h", "rollback": False}):
        assert helm._digest(steps(kube_helm_releases=[entry | more])["a"], 1) == "3f93f9c6977f38cbd2c4febdbd7c6f39"


@pytest.mark.parametrize(
    ("url", "is_direct"),
    [
        ("https://Corp.test:443/team/a.yml", True),
        ("https://corp.test/teams/a.yml", False),
        ("http://corp.test/team/a.yml", False),
        ("https://corp.test.example.com/team/a.yml", False),
        ("https://mirror.test:8443/a.yml", True),
    ],
)
def test_no_mirror_stands_in_for_the_sites_own_servers(url, is_direct):
    settings = {"download_mirror": "http://mirror.test", "download_servers": "corp.test/team/"}
    (source,) = steps(kube_extra_manifests=[url], **settings)["a"].sources
    assert (source.url == url) is is_direct


def test_logins_travel_sealed_and_change_no_host():
    listed = [{"url": "mirror.test", "username": "me", "password": f"{PASSWORD}\n"}]
    fleet = running("cp1", download_mirror="https://mirror.test")
    assert not fleet.plan(download_servers=listed).work
    assert fleet.add("w1").plan(download_servers=listed).steps["reach"]["w1"]["proxy"] == proxy.WITHHELD
    keys = fleet.with_transport_keys()
    planned = fleet.plan(download_servers=listed).steps
    assert PASSWORD not in json.dumps(planned)
    _, (server,) = json.loads(sealing.unseal(planned["reach"]["w1"]["proxy"], keys["w1"]))
    assert server == {"url": "https://mirror.test", "username": "me", "password": PASSWORD}


def test_a_relative_path_is_sought_where_one_stands_and_then_beside_the_playbook(tmp_path, monkeypatch):
    for name in ("here/a.yml", "play/a.yml", "play/b.yml", "play/files/c.yml", "inventory/b.yml", "inventory/d.yml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(CONFIG_MAP)
    (tmp_path / "play/site.yml").touch()
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setattr(context, "CLIARGS", {"args": ("../play/site.yml", "keelson.k8s.cluster")})
    variables = {"playbook_dir": str(actions.OUR_PLAYBOOKS), "ansible_inventory_sources": ["../inventory", "a,b"]}
    monkeypatch.setattr(kinds, "_searched", actions.operators_directories(variables))
    found = steps(kube_extra_manifests=[f"{name}.yml" for name in "abcd"])
    assert [os.path.relpath(found[name].sources[0].name, tmp_path) for name in "abcd"] == [
        "here/a.yml",
        "play/b.yml",
        "play/files/c.yml",
        "inventory/d.yml",
    ]
    assert "Cannot read" in judged(kube_extra_manifests=["status.yml"]).errors[0]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (f"a: {PASSWORD}: b\n", "values.yml, line 1: not valid YAML"),
        ("- a list\n", "values.yml holds no values"),
        ("$ANSIBLE_VAULT;1.1;AES256\n00\n", "values.yml. Give its password"),
    ],
)
def test_a_bad_values_file_is_named_with_the_cause(tmp_path, content, said):
    (tmp_path / "values.yml").write_text(content)
    entry = {"name": "a", "chart": "oci://a.test/a", "version": "1.0.0", "values_files": str(tmp_path / "values.yml")}
    (error,) = judged(kube_helm_releases=[entry]).errors
    assert said in error and PASSWORD not in error


def test_a_values_file_saved_on_windows_is_the_same_file(tmp_path):
    (tmp_path / "unix.yml").write_bytes(b"a: |\n  b\n")
    (tmp_path / "windows.yml").write_bytes(b"\xef\xbb\xbfa: |\r\n  b\r\n")
    unix, windows = (values_files.read(str(tmp_path / name), None) for name in ("unix.yml", "windows.yml"))
    assert unix == windows and unix.documents == [{"a": "b\n"}]
