import pytest

from tests.unit.fleet import EVERYONE, Fleet, running


def system(name, like=""):
    return {"ID": name, "ID_LIKE": like, "PRETTY_NAME": name.title()}


@pytest.mark.parametrize(
    ("host", "found", "said"),
    [
        ("w1", {"system": system("alpine")}, "It runs Alpine. Use a system of the Debian or Red Hat family"),
        ("w1", {"has_systemd": False}, "without systemd"),
        ("w1", {"machine": "riscv64"}, "riscv64. Use x86_64 or aarch64"),
        ("cp1", {"memory_mb": 1024}, "1024 MB of memory, but minimal_master_memory_mb is 1500"),
        ("w1", {"memory_mb": 512}, "minimal_node_memory_mb is 900"),
        ("w1", {"listening": {"10250": "nginx"}}, "Port 10250, which kubelet needs, is in use by nginx"),
        ("cp2", {"listening": {"2380": "etcd"}}, "Port 2380"),
        ("w1", {"swap": True}, "host_swap is refuse"),
        ("w1", {"cgroup_version": 1}, "cgroup v1"),
        ("w1", {"clock_offset": -600}, "600 s behind"),
        ("cp1", {"clock_offset": 600}, "600 s ahead"),
        ("w1", {"foreign": ["/etc/rancher/k3s (k3s)"]}, "another installer made: /etc/rancher/k3s (k3s)"),
    ],
)
def test_an_unfit_host_gets_one_error(host, found, said):
    error = Fleet().finds(host, **found).refusal()
    assert error.startswith(f"{host}: ") and said in error


@pytest.mark.parametrize(
    ("found", "settings"),
    [
        ({"system": system("rocky", "rhel centos fedora")}, {}),
        ({"memory_mb": 1024}, {}),
        ({"listening": {"6443": "nginx", "2379": "etcd"}}, {}),
        ({"swap": True}, {"host_swap": "keep"}),
        ({"swap": True}, {"host_swap": "disable"}),
        ({"cgroup_version": 1}, {"kube_version": "1.34.3"}),
        ({"cgroup_version": 1}, {"kubelet_config_extra_args": {"failCgroupV1": False}}),
        ({"clock_offset": -60}, {}),
    ],
)
def test_a_worker_that_only_looks_unfit_is_set_up(found, settings):
    assert "w1" in Fleet("cp1", "w1").finds("w1", **found).plan(**settings).steps["node_start"]


def test_all_problems_come_at_once_and_each_is_said_once():
    errors = Fleet().finds(*EVERYONE, swap=True).finds("w2", machine="s390x").refusals(kube_version=1.4)
    assert sorted(error.partition(": ")[0] for error in errors) == [*[", ".join(EVERYONE)] * 2, "w2"]


def test_another_installers_host_stops_the_run_from_outside_the_limit():
    assert running().wipe("cp3").finds("cp3", foreign=["etcd.service"]).refusal(limit=["w1"]).startswith("cp3: ")


def test_a_controller_with_the_wrong_time_is_only_warned_of():
    assert "differ from this machine's by 900 s" in Fleet().finds(*EVERYONE, clock_offset=900).plan().warnings


def test_an_even_number_of_members_is_only_warned_of():
    assert "etcd has 2 members" in Fleet("cp1", "cp2").plan().warnings
    assert Fleet().plan().warnings == ""


def test_our_own_ports_and_pod_addresses_are_no_problem_on_a_rerun():
    addresses = {"192.0.2.14/24": "eth0", "10.233.67.1/24": "cni0", "10.233.0.3/32": "kube-ipvs0"}
    assert running().finds("w1", listening={"10250": "kubelet"}, addresses=addresses).plan().work == {}


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"kube_service_addresses": "192.0.2.0/25"}, "192.0.2.0/25 overlaps the host's network 192.0.2.0/24"),
        ({"kube_pods_subnet": "192.0.0.0/16"}, "kube_pods_subnet 192.0.0.0/16 overlaps the host's network"),
        ({"kube_pods_subnet": "10.233.0.0/16"}, "overlaps kube_service_addresses 10.233.0.0/18"),
        ({"kube_pods_subnet": "10.8.0.0/22"}, "room for 4 nodes at kube_network_node_prefix 24, and there are 5"),
        ({"kube_pods_subnet": "10.8.0.0/25", "kube_network_plugin": "bridge"}, "room for 0 nodes"),
        ({"kube_service_addresses": "10.8.0.0/30"}, "from 12 to 28"),
        ({"kube_service_addresses": "10.8.0.0"}, "10.8.0.0/32. Give it a prefix length"),
        ({"kube_apiserver_node_port_range": "32767-30000"}, "the lower first"),
        ({"kube_apiserver_local_port": 6443}, "Port 6443 is set for both kube-apiserver and balancer"),
        ({"etcd_metrics_port": 2379}, "Port 2379 is set for both"),
        ({"kubelet_extra_args": {"--node-ip": "192.0.2.9"}}, "set ip instead"),
        ({"kube_apiserver_extra_args": {"secure-port": 443}}, "set kube_apiserver_port instead"),
        ({"etcd_heartbeat_interval": 1000}, "at least five times"),
        ({"etcd_metrics_addresses": ["198.51.100.1"]}, "not an address of the host"),
        ({"etcd_extra_args": {"initial-cluster-state": "new"}}, "sets initial-cluster-state"),
        ({"etcd_extra_vars": {"ETCD_DATA_DIR": "/srv"}}, "sets data-dir"),
        ({"etcd_member_name": "one"}, "cp1, cp2, cp3: They share the member name one"),
    ],
)
def test_settings_that_do_not_fit_together_get_one_error(settings, said):
    assert said in Fleet().refusal(**settings)


def test_every_problem_of_the_inventory_is_in_one_error():
    fleet = Fleet("cp1", "w1", "W1").add("twin", "kube_node", address="192.0.2.11")
    ranges = {"kube_service_addresses": "192.0.2.0/25", "kube_pods_subnet": "192.0.2.0/23"}
    error = "\n".join(fleet.refusals(**ranges, etcd_version="3.4.30", kubelet_max_pods="many"))
    for expected in (
        "cp1, twin: They share the address 192.0.2.11",
        "W1, w1: They share the node name w1",
        "kube_pods_subnet 192.0.2.0/23 overlaps kube_service_addresses",
        "kube_service_addresses 192.0.2.0/25 overlaps the host's network 192.0.2.0/24",
        "has room for 2 nodes",
        "etcd_version is 3.4.30, which is not supported. Supported are 3.5",
        'kubelet_max_pods is "many"',
    ):
        assert expected in error


def test_a_live_cluster_keeps_its_pod_range():
    assert "cannot change" in running().refusal(kube_pods_subnet="10.244.0.0/16")


def test_more_pods_than_addresses_are_warned_of():
    assert "addresses for 61 pods" in Fleet("cp1").plan(kube_network_node_prefix=26).warnings


def test_a_member_must_listen_where_it_is_advertised():
    assert "lacks the advertised address" in Fleet("cp1").refusal(etcd_listen_peer_addresses="127.0.0.1")
    forwarded = Fleet("cp1", etcd_advertise_address="198.51.100.1")
    assert "etcd_advertise_address is 198.51.100.1, which is not an address" in forwarded.refusal()
    outcome = forwarded.plan(etcd_listen_client_addresses="0.0.0.0", etcd_listen_peer_addresses="192.0.2.11")
    assert "--listen-peer-urls=https://192.0.2.11:2380" in outcome.text("cp1", "etcd.service")


def test_two_entries_for_one_machine_or_one_name_are_refused():
    assert Fleet().add("w3", address="192.0.2.14").refusal().startswith("w1, w3: They share the address 192.0.2.14")
    assert Fleet().add("W1").refusal().startswith("W1, w1: They share the node name w1")


@pytest.mark.parametrize("name", ["Worker-A", "w1.example.com", "192.0.2.12"])
def test_a_node_has_one_name_in_every_step(name):
    outcome, node = Fleet("cp1").add(name, "kube_node").plan(), name.lower()
    assert f'"--hostname-override={node}"' in outcome.text(name, "kubelet.service")
    assert node in [each["name"] for each in outcome.steps["register"]["cp1"]["nodes"]]
    assert node in outcome.steps["approve"]["cp1"]["applicants"]
    assert node in outcome.steps["verify"]["cp1"]["nodes"]


@pytest.mark.parametrize("name", ["web_1", "w" * 64])
def test_a_name_that_no_node_can_have_needs_another(name):
    assert "Set kube_override_hostname" in Fleet("cp1", name).refusal()
    assert Fleet("cp1", name).set(name, kube_override_hostname="web").plan().host(name).node_name == "web"


def two_interfaces(default_address):
    addresses = {"198.51.100.5/24": "eth1", "192.0.2.11/24": "eth0"}
    return Fleet("cp1").finds("cp1", addresses=addresses, default_address=default_address)


def test_without_a_default_route_the_stated_or_only_address_serves():
    assert Fleet("cp1").finds("cp1", default_address="").plan().host("cp1").address == "192.0.2.11"
    assert two_interfaces("").plan(ansible_host="192.0.2.11").host("cp1").address == "192.0.2.11"
    assert "Set ip" in two_interfaces("").refusal(ansible_host="cp1.example.com")
    assert "none but loopback" in Fleet("cp1").finds("cp1", addresses={}, default_address="").refusal()


def test_ip_beats_the_default_route_everywhere():
    outcome = two_interfaces("198.51.100.5").plan(ip="192.0.2.11")
    for unit in ("etcd.service", "kube-apiserver.service", "kubelet.service"):
        assert "192.0.2.11" in outcome.text("cp1", unit) and "198.51.100.5" not in outcome.text("cp1", unit)


def test_an_ip_that_the_host_lacks_is_refused():
    assert "ip is 192.0.2.99, which is not an address of the host" in Fleet().set("cp2", ip="192.0.2.99").refusal()


def test_a_node_keeps_its_address_when_the_default_route_moves():
    addresses = {"198.51.100.5/24": "eth1", "192.0.2.14/24": "eth0"}
    assert running().finds("w1", addresses=addresses, default_address="198.51.100.5").plan().work == {}


def test_a_live_host_keeps_its_name_and_data_directory():
    assert "built with w1, and cannot change to web" in running().set("w1", kube_override_hostname="web").refusal()
    assert "Set etcd_data_dir to match" in running().set("cp1", etcd_data_dir="/srv/etcd").refusal()


def test_the_bridge_network_needs_one_flat_network():
    errors = Fleet("cp1").add("w1", address="198.51.100.5").refusals(kube_network_plugin="bridge")
    assert errors and all("needs all nodes on one network" in error for error in errors)


def test_a_new_host_tries_the_ways_that_it_will_need():
    tries = running("cp1", "etcd1").add("w1").add("cp2").plan().steps["reach"]
    assert {host: {(each["host"], each["port"]) for each in own["targets"]} for host, own in tries.items()} == {
        "cp1": {("cp2", 10250), ("w1", 10250)},
        "cp2": {("cp1", 6443), ("etcd1", 2379)},
        "w1": {("cp1", 6443), ("cp2", 6443)},
    }
    assert "reach" not in running().plan().steps
