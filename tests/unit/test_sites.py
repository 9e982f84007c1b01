"""What the plan makes of proxies, registries, firewalls, a virtual address, IPv6 and an external etcd."""

import json
import tomllib
from xml.etree import ElementTree

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.host import firewall
from ansible_collections.keelson.k8s.plugins.plugin_utils import outputs
from ansible_collections.keelson.k8s.plugins.plugin_utils.addons import registry
from ansible_collections.keelson.k8s.plugins.plugin_utils.problems import Problems
from tests.authorities import Issued
from tests.unit.fleet import Fleet, running

CA = Issued("CN=Theirs")
EXTERNAL = {
    "etcd_external_endpoints": "ETCD.example.com, https://[2001:db8::1]:2479/",
    "etcd_external_ca": CA.pem.replace("\n", "\r\n"),
    "etcd_external_certificate": CA.pem,
    "etcd_external_key": "/etc/theirs/client.key",
}


def dual_stack(*names, **settings):
    fleet = Fleet(*names, ipv6_stack=True, **settings)
    for number, name in enumerate(names, 1):
        fleet.finds(name, addresses6={f"2001:db8::{number}/64": "eth0"})
    return fleet


def test_a_proxy_is_told_only_to_what_goes_outside_and_a_new_node_restarts_nothing():
    fleet = Fleet("cp1", "w1").converge(http_proxy="Proxy.example.com:3128/", additional_no_proxy="a.test, 10.0.0.0/8")
    outcome = fleet.add("w2").plan()
    assert list(outcome.changes) == ["w2"]
    variables = dict(line.split("=", 1) for line in outcome.text("w2", "containerd/proxy.env").splitlines())
    assert variables["HTTP_PROXY"] == "http://Proxy.example.com:3128" and "https_proxy" not in variables
    direct = {"10.233.0.0/18", "10.233.64.0/18", ".cluster.local", "192.0.2.13", "a.test", "10.0.0.0/8"}
    assert direct < set(variables["NO_PROXY"].split(","))
    assert "proxy.env" not in outcome.text("w2", "kubelet.service") + outcome.text("cp1", "kube-apiserver.service")


def test_a_proxys_password_is_in_no_order_and_no_error():
    fleet = Fleet("cp1", https_proxy="http://me:open-sesame@proxy.example.com")
    fleet.with_transport_keys()
    assert "open-sesame" not in json.dumps(fleet.plan().steps)
    assert "sesame" not in fleet.refusal(https_proxy="http://me:open sesame@proxy.example.com")


def test_a_file_that_a_setting_expects_is_missed_before_any_change():
    fleet = Fleet("cp1", https_proxy_cert_file="/etc/ca.pem").finds("cp1", absent=["/etc/ca.pem"])
    assert (
        fleet.refusal() == "cp1: https_proxy_cert_file names /etc/ca.pem, which is no file on the host. Put it there."
    )


def test_mirrors_keep_their_order_and_logins_stay_secret():
    mirrors = [{"host": "z.example.com", "ca": [CA.pem, "/etc/ca.pem"]}, {"host": "http://a.example.com"}]
    outcome = Fleet("cp1").plan(
        containerd_registries_mirrors=[{"prefix": "Docker.io", "mirrors": mirrors}],
        containerd_registry_auth=[{"registry": "docker.io", "username": "me", "password": 'a "b"\\'}],
    )
    first, second = tomllib.loads(outcome.text("cp1", "docker.io/hosts.toml"))["host"].items()
    assert (first[0], second[0]) == ("https://z.example.com", "http://a.example.com")
    assert outcome.text("cp1", first[1]["ca"][0][1:]) == CA.pem and first[1]["ca"][1] == "/etc/ca.pem"
    config = tomllib.loads(outcome.text("cp1", "containerd/config.toml"))["plugins"]["io.containerd.cri.v1.images"]
    assert config["registry"]["configs"]["registry-1.docker.io"]["auth"]["password"] == 'a "b"\\'
    assert outcome.part("cp1", "containerd").files[0].secret


def test_a_mirror_is_asked_in_advance_only_for_what_is_not_staged():
    fleet = running(download_mirror="http://mirror.example.com")
    assert "reach" not in fleet.plan().steps
    (urls,) = (order["urls"] for order in fleet.add("w3").plan().steps["reach"].values() if "urls" in order)
    assert "http://mirror.example.com/dl.k8s.io/release/v1.36.3/bin/linux/amd64/kubelet" in urls


def test_ufw_gets_the_ports_of_each_hosts_jobs_and_the_inner_ones_only_for_the_cluster():
    fleet = Fleet("cp1", "etcd1").add("w1", address="198.51.100.7").finds("etcd1", "w1", beside=["ufw"])
    outcome = fleet.plan()
    sources = ("192.0.2.0/24", "198.51.100.0/24", "10.233.64.0/18")
    assert outcome.part("etcd1", "firewall").facts["ufw"] == [
        f"allow from {source} to any port 2379,2380 proto tcp" for source in sources
    ]
    rules = outcome.part("w1", "firewall").facts["ufw"]
    assert {"allow 30000:32767/udp", "allow from 192.0.2.0/24 to any port 8472 proto udp"} < set(rules)
    assert "route allow to 10.233.64.0/18" in rules and not [rule for rule in rules if "6443" in rule]
    assert {each["host"] for order in outcome.steps["reach"].values() for each in order["targets"]} == {"cp1"}
    left = fleet.plan(host_firewall="leave")
    assert [part.name for part in left.plan.parts["w1"]["host"]] == ["host"]


def test_firewalld_lets_vrrp_in_from_the_given_sources():
    fleet = Fleet("cp1", kube_vip_address="192.0.2.200").finds("cp1", beside=["firewalld"])
    policy = ElementTree.fromstring(fleet.plan(host_firewall_sources="192.0.0.0/16").text("cp1", "keelson-input.xml"))
    sources = {rule.find("source").get("address") for rule in policy.findall("rule[protocol]")}
    assert sources == {"192.0.0.0/16", "10.233.64.0/18"} and policy.find("port").get("port") == "6443"


def test_ipvs_and_ip_in_ip_are_let_in():
    fleet = Fleet("cp1", kube_proxy_mode="ipvs").finds("cp1", beside=["firewalld", "ufw"])
    outcome = fleet.plan(kube_network_plugin="calico", calico_vxlan_mode="Never", calico_ipip_mode="Always")
    policy = ElementTree.fromstring(outcome.text("cp1", "keelson-input.xml"))
    assert [each.get("address") for each in policy.find("rule[destination]")[:2]] == ["10.233.64.0/18", "10.233.0.0/18"]
    assert {each.get("value") for each in policy.iter("protocol")} == {"4"}
    assert "allow from 10.233.64.0/18 to 10.233.0.0/18" in outcome.part("cp1", "firewall").facts["ufw"]


@pytest.mark.parametrize(
    ("entry", "asked"),
    [
        ({"prefix": "h.test", "server": "http://h.test"}, ["http://h.test/v2/k8s"]),
        (
            {"prefix": "h.test", "mirrors": [{"host": "m.test/v2/p", "override_path": True}]},
            ["https://m.test/v2/p/k8s"],
        ),
        ({"prefix": "_default", "mirrors": [{"host": "m.test"}]}, ["https://m.test/v2/k8s", "https://h.test/v2/k8s"]),
    ],
)
def test_a_stand_in_for_a_registry_is_reached_as_its_own_entry_says(entry, asked):
    outcome = Fleet("cp1").plan(kube_image_repo="h.test/k8s", containerd_registries_mirrors=[entry])
    config = tomllib.loads(outcome.text("cp1", "registry.k8s.io/hosts.toml"))
    assert [*config.get("host", ()), config["server"]] == asked


def test_a_host_without_a_default_route_gets_one_to_the_services():
    outcome = Fleet("cp1", ip="192.0.2.11").finds("cp1", default_address="").plan()
    words = outcome.text("cp1", "keelson-host.service").replace("\\", "").replace('"', "").split()
    assert "ip route replace 10.233.0.0/18 dev eth0 src 192.0.2.11" in " ".join(words)


def test_firewallds_listing_is_read_without_its_interfaces():
    listing = (
        'public (default, active)\n  interfaces: eth0\n  ports: 1/tcp 2/udp\n  rich rules: \n\trule a="b: c" drop\n'
    )
    expected = {f"{each} in the zone public" for each in ("1/tcp", "2/udp", 'rule a="b: c" drop')}
    assert firewall._zone_rules(listing) == expected


def test_docker_is_refused_on_a_new_node_and_left_alone_on_an_etcd_host():
    fleet = Fleet("cp1", "etcd1").finds("cp1", "etcd1", beside=["docker"], foreign=["containerd.service"])
    assert fleet.refusal().startswith("cp1: It runs Docker")


def test_networkmanager_and_selinux_are_allowed_for():
    outcome = Fleet("cp1").finds("cp1", beside=["NetworkManager", "selinux"]).plan()
    assert "interface-name:cni0;" in outcome.text("cp1", "conf.d/90-keelson.conf")
    assert "ExecStart=/usr/bin/env" in outcome.text("cp1", "keelson-balancer.service")


@pytest.mark.parametrize(
    ("address", "said"), [("192.0.2.12", "w1: kube_vip_address is 192.0.2.12, which it has"), ("203.0.113.1", "eth0")]
)
def test_a_virtual_address_that_is_taken_or_elsewhere_is_refused(address, said):
    assert said in Fleet("cp1", "w1").refusal(kube_vip_address=address)


def test_the_holder_of_the_virtual_address_is_as_settled_as_the_others():
    fleet = Fleet().converge(kube_vip_address="192.0.2.200")
    fleet.finds("cp2", addresses={"192.0.2.200/32": "eth0", **fleet.seen["cp2"].addresses})
    outcome = fleet.plan()
    assert not outcome.work
    assert (
        "https://192.0.2.200:6443" in next(iter(outcome.steps["kubeconfig"].values()))["kubeconfig"]["servers"].values()
    )


def test_dual_stack_reaches_the_nodes_the_routes_and_the_approval():
    outcome = dual_stack("cp1", "w1").finds("w1", advertised_to=["eth0"]).plan(kube_network_plugin="bridge")
    assert outcome.steps["register"]["cp1"]["nodes"][1]["pod_ranges"] == [
        "10.233.65.0/24",
        "fd85:ee78:d8a6:8607::1:100/120",
    ]
    assert "fd85:ee78:d8a6:8607::1:100/120 via 2001:db8::2 dev eth0" in outcome.text("cp1", "bridge.routes")
    assert outcome.steps["approve"]["cp1"]["applicants"]["w1"]["address"] == "192.0.2.12,2001:db8::2"
    keys = list(outcome.part("w1", "host").sysctls)
    assert keys.index("net.ipv6.conf.eth0.accept_ra") < keys.index("net.ipv6.conf.all.forwarding")


@pytest.mark.parametrize("network", ["flannel", "calico-tigera"])
def test_dual_stack_reaches_the_pod_network(network):
    cluster = dual_stack("cp1").plan(kube_network_plugin=network, kube_pods_subnet_ipv6="FD00::0/112").plan.cluster
    assert [step["title"] for step in registry.order(cluster, str)["steps"] if "fd00::/112" in json.dumps(step)] in (
        ["kube-proxy", network],
        [network, "kube-proxy"],
    )


def test_flannel_is_told_each_nodes_ip6_which_has_to_be_beside_its_ip():
    own = {"2001:db8::1/64": "eth0", "2001:db8::2/64": "eth0", "2001:db8:1::1/64": "eth1"}
    fleet = dual_stack("cp1").finds("cp1", addresses6=own)
    (node,) = fleet.plan(ip6="2001:db8::2").steps["register"]["cp1"]["nodes"]
    assert node["annotations"] == {"flannel.alpha.coreos.com/node-public-ipv6": "2001:db8::2"}
    assert "cp1: ip6 is on eth1 and ip on eth0, but flannel" in fleet.refusal(ip6="2001:db8:1::1")


def test_dual_stack_reaches_cilium():
    cluster = dual_stack("cp1").plan(kube_network_plugin="cilium").plan.cluster
    (release,) = (step.release for step in registry.steps(cluster, str) if step.release)
    assert release.values["ipv6"] == {"enabled": True} and release.values["ipam"] == {"mode": "kubernetes"}


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"ip6": "2001:db8::9"}, "ip6 is 2001:db8::9, which is not an address of the host"),
        ({"kube_pods_subnet_ipv6": "2001:db8::1:0/112"}, "overlaps the host's network 2001:db8::/64"),
        ({"kube_pods_subnet_ipv6": "fd00::1/112"}, "write fd00::/112"),
        ({"kube_network_node_prefix_ipv6": 114}, "differ by 6 to 16"),
        ({"kube_service_addresses_ipv6": "fd00::/48"}, "from 64 to 124"),
        ({"kube_network_plugin": "calico"}, "Use calico-tigera"),
    ],
)
def test_dual_stack_that_cannot_work_is_refused(settings, said):
    assert said in dual_stack("cp1").refusal(**settings)


def test_a_host_without_ipv6_is_named_and_an_older_cluster_stays_single_stack():
    assert "w1: ipv6_stack is true, but eth0 has no IPv6" in dual_stack("cp1").add("w1").refusal()
    fleet = running("cp1").finds("cp1", addresses6={"2001:db8::1/64": "eth0"})
    older = {name: value for name, value in fleet.seen["cp1"].record.fixed.items() if name != "ipv6_stack"}
    fleet.finds_record("cp1", fixed=older)
    assert "ipv6_stack is True, but the cluster was built with False" in fleet.refusal(ipv6_stack=True)
    assert list(fleet.plan(kube_pods_subnet_ipv6="fd00::/112").work) == ["record"]


def test_an_external_etcd_takes_the_place_of_members():
    outcome = Fleet("cp1", "cp2", **EXTERNAL).plan(kube_control_plane_metrics=True)
    assert (
        outcome.work["external_claim"] == outcome.work["formed"] == ["cp1", "cp2"]
        and "etcd_bootstrap" not in outcome.work
    )
    unit = outcome.text("cp1", "kube-apiserver.service")
    assert "--etcd-servers=https://etcd.example.com:2379,https://[2001:db8::1]:2479" in unit
    assert outcome.text("cp1", "etcd-external/ca.crt") == CA.pem
    assert json.loads(outcome.text("cp1", "backup.json"))["key"] == "/etc/theirs/client.key"


def test_a_renewed_certificate_is_tried_and_then_restarts_the_servers_in_turn():
    outcome = Fleet("cp1", "cp2").converge(**EXTERNAL).plan(etcd_external_certificate=Issued("CN=New").pem)
    assert outcome.work == {"external_check": ["cp1", "cp2"], "control_plane_roll": ["cp1", "cp2"]}


def test_a_cluster_cannot_change_between_its_own_etcd_and_an_external_one():
    assert "built with an etcd of its own" in running("cp1").refusal(**EXTERNAL)
    assert "data is in an external etcd" in Fleet("cp1").converge(**EXTERNAL).refusal(etcd_external_endpoints=[])


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"etcd_external_endpoints": "http://a.example.com"}, "Only TLS"),
        ({"etcd_external_key": None}, "Set etcd_external_key too"),
        ({"etcd_external_key": CA.pem}, "etcd_external_key holds no key"),
        ({"etcd_external_ca": "/etc/kubernetes/pki/theirs.crt"}, "a reset deletes"),
        ({"etcd_external_ca": "files/ca.crt"}, "{src: FILE} for a file on the controller"),
    ],
)
def test_bad_settings_for_an_external_etcd_are_refused(settings, said):
    assert said in Fleet("cp1", **EXTERNAL).refusals(**settings)[0]


def test_a_member_beside_an_external_etcd_is_refused():
    assert Fleet("cp1", "etcd1", **EXTERNAL).refusal().startswith("etcd1: It is in the group etcd")


def test_a_place_that_cannot_be_written_is_named_with_its_setting(tmp_path):
    (tmp_path / "file").touch()
    problems = Problems()
    outputs.check_writable("artifacts_dir", outputs.artifacts(None, [str(tmp_path / "file")]), problems)
    assert not problems.errors
    outputs.check_writable("artifacts_dir", outputs.artifacts(str(tmp_path / "file/out"), []), problems)
    assert problems.errors[0].startswith(f"artifacts_dir is {tmp_path}/file/out, but {tmp_path}/file is no directory")
