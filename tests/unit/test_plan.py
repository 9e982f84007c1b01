import base64
import binascii
import json
import re
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.keelson.k8s.plugins.action import _observe
from ansible_collections.keelson.k8s.plugins.module_utils import sealing
from tests.unit.fleet import EVERYONE, SERVERS, Fleet, running

seeded = settings(derandomize=True, max_examples=8, deadline=None, database=None)
MISHAPS = [
    ("kubelet", {"running": False}, "node_start"),
    ("kubelet", {"stale": True}, "node_roll"),
    ("kubelet", {"healthy": False}, "node_roll"),
    ("containerd", {"started_from": {}}, "containerd_roll"),
    ("balancer", {"stale": True}, "network"),
    ("host", {"drift": ["net.ipv4.ip_forward"]}, "host_start"),
]


def readable(steps):
    """All text of a plan, with base64 undone."""
    text = json.dumps(steps)
    for word in re.findall(r'"([A-Za-z0-9+/]{16,}=*)"', text):
        try:
            text += base64.b64decode(word).decode(errors="replace")
        except binascii.Error:
            continue
    return text


def unsealed(data, key):
    return json.loads(sealing.unseal(data, key))


@pytest.mark.parametrize("network", ["flannel", "bridge"])
@pytest.mark.parametrize("names", [["cp1"], EVERYONE, ["etcd1", "etcd2", "etcd3", "cp1", "cp2", "w1"]])
def test_a_second_run_has_no_work_for_any_host(names, network):
    outcome = running(*names, kube_network_plugin=network).plan()
    assert outcome.work == {}
    assert {play for play, hosts in outcome.plan.hosts_of_plays().items() if hosts} == {
        "register",
        "api",
        "node_batches",
    }


@seeded
@given(st.dictionaries(st.sampled_from(EVERYONE), st.sampled_from(MISHAPS), min_size=1))
def test_a_host_that_is_right_takes_no_part(mishaps):
    fleet, expected = running(), {}
    for name, (part, found, step) in sorted(mishaps.items()):
        fleet.finds_part(part, name, **found)
        expected.setdefault(step, []).append(name)
    assert {step: sorted(hosts) for step, hosts in fleet.plan().work.items()} == expected


@seeded
@given(st.permutations([*EVERYONE, "cp0", "w0"]))
def test_the_order_of_the_inventory_changes_no_plan(order):
    fleet = running(kube_network_plugin="bridge").add("cp0").add("w0").finds("cp0", "w0", enrolled=True)
    fleet.settings.update(etcd_snapshot_count=5000, kube_apiserver_extra_args={"v": 2}, kubelet_max_pods=50)
    expected = json.dumps(fleet.plan().steps)
    fleet.groups, fleet.seen = ({name: each[name] for name in order} for each in (fleet.groups, fleet.seen))
    assert json.dumps(fleet.plan().steps) == expected


@pytest.mark.parametrize(
    ("change", "work"),
    [
        ({"kube_apiserver_extra_args": {"audit-log-path": "-"}}, {"control_plane_roll": SERVERS}),
        ({"kube_control_plane_extra_files": {"audit.yml": "rules: []"}}, {"control_plane_roll": SERVERS}),
        ({"supplementary_addresses_in_ssl_keys": "api.example.com"}, {"control_plane_roll": SERVERS}),
        ({"etcd_snapshot_count": 5000}, {"etcd_roll": SERVERS}),
        ({"kubelet_max_pods": 50}, {"node_roll": EVERYONE}),
        ({"containerd_extra_config": {"oom_score": 1}}, {"containerd_roll": EVERYONE}),
        ({"registry_mirror": "https://registry.test"}, {"containerd_start": EVERYONE}),
        ({"kubelet_static_pods": {"web": {"kind": "Pod"}}}, {"node_start": EVERYONE}),
        ({"host_sysctls": {"vm.swappiness": 1}}, {"host_start": EVERYONE}),
        ({"node_labels": {"rack": "a"}, "download_mirror": "https://mirror.test", "kube_wait_timeout": 9}, {}),
    ],
)
def test_a_setting_touches_only_what_it_concerns(change, work):
    assert running().plan(**change).work == work


def test_a_certificate_that_is_due_is_renewed_behind_the_gate():
    [(name, order)] = running().finds_part("etcd", "cp2", certificates_due=True).plan().steps["etcd_roll"].items()
    assert name == "cp2" and order["gates"]["etcd"]["needed"] == 2


def test_a_patch_is_recorded_and_staged_before_it_rolls():
    outcome = running(kube_version="1.34.3").plan(kube_version="1.34.10")
    assert {record["versions"]["kubernetes"] for record in outcome.steps["record"].values()} == {"1.34.10"}
    assert outcome.work["control_plane_roll"] == SERVERS
    assert outcome.work["download"] == outcome.work["node_roll"] == EVERYONE
    assert "etcd_roll" not in outcome.work


def test_a_sick_api_server_goes_first_and_the_others_wait_for_a_peer():
    fleet = running().finds_part("kube-apiserver", "cp3", healthy=False)
    orders = fleet.plan(kube_apiserver_extra_args={"v": 2}).steps["control_plane_roll"]
    assert list(orders) == ["cp3", "cp1", "cp2"]
    assert list(orders["cp1"]["gates"]["kube-apiserver"]["peers"]) == ["cp2", "cp3"]


def test_a_new_worker_gives_no_other_host_work():
    work = running().add("w3").plan().work
    # cp1 only hands over the CA's certificate.
    assert {step: hosts for step, hosts in work.items() if hosts != ["w3"]} == {"keys_offer": ["cp1"]}
    assert "node_start" in work


def test_a_new_worker_takes_its_record_with_its_keys_and_a_server_before_them():
    outcome = running().add("w3").add("cp4").plan()
    calls = outcome.plan.calls()
    assert calls["pki_start"]["w3"]["record"] == outcome.steps["record"]["w3"] and "w3" not in calls["record"]
    assert "cp4" in calls["record"] and calls["pki_start"]["cp4"]["record"] is None
    # No key is made until every host has the record.
    assert list(Fleet().plan().plan.calls()["record"]) == list(Fleet().seen)


def test_approval_goes_with_the_registration_only_if_no_kubelet_starts_between():
    quiet = running().plan()
    calls = quiet.plan.calls()
    assert "approve" not in calls and calls["register"]["cp1"]["approve"] == quiet.steps["approve"]["cp1"]
    for outcome in (running().add("w3").plan(), running().plan(kubelet_max_pods=50)):
        calls = outcome.plan.calls()
        assert "approve" in calls and "approve" not in calls["register"]["cp1"]


def test_a_node_that_downloads_a_kubelet_pulls_early_what_every_node_runs():
    def pulled(fleet, **settings):
        orders = fleet.plan(**settings).plan.calls().get("prepare", {})
        return {host: [name.split(":")[0] for name in order["early_pulls"]] for host, order in orders.items()}

    usual = ["registry.k8s.io/pause", "registry.k8s.io/kube-proxy"]
    bridge = {"kube_network_plugin": "bridge", "kube_network_policy": False}
    assert pulled(Fleet("cp1", "etcd1", "w1"), **bridge) == {"cp1": usual, "etcd1": [], "w1": usual}
    assert "ghcr.io/flannel-io/flannel" in pulled(running().add("w3"))["w3"]
    assert pulled(running(), kubelet_max_pods=50) == {}

    # ctr would go another way than the kubelet.
    for other in (
        {"containerd_registry_auth": [{"registry": "ghcr.io", "username": "shop", "password": "secret"}]},
        {"containerd_extra_config": {"plugins": {"io.containerd.cri.v1.images": {"registry": {"config_path": "/x"}}}}},
        {"containerd_extra_config": {"imports": ["/etc/other.toml"]}},
    ):
        assert pulled(Fleet("cp1"), **other) == {"cp1": []}
    with_drop_in = running().add("w3").finds("w3", drop_in_versions={"/etc/containerd/conf.d/own.toml": []})
    assert pulled(with_drop_in)["w3"] == []


@pytest.mark.parametrize("plugins", [None, "cri", ["cri"]])
def test_containerds_plugins_have_to_be_a_mapping(plugins):
    assert "At 'plugins': Give a mapping" in Fleet("cp1").refusal(containerd_extra_config={"plugins": plugins})


def test_joined_steps_lose_no_part_and_leave_the_rolling_ones_apart():
    def named(steps, host):
        orders = (each[host] for each in steps.values() if isinstance(each.get(host), dict))
        return sorted(part["name"] for order in orders for key in ("staged", "parts") for part in order.get(key, ()))

    plan, later = Fleet().plan().plan, running().plan(kube_apiserver_extra_args={"v": 3}).plan
    first, joined = plan.steps, plan.calls()
    assert all(named(joined, host) == named(first, host) for host in EVERYONE)
    assert [part["name"] for part in joined["prepare"]["cp1"]["parts"]] == ["host", "containerd"]
    assert not {"host_start", "download", "timers"} & joined.keys()
    assert later.calls()["control_plane_roll"] == later.steps["control_plane_roll"]


def test_a_limit_adds_a_worker_and_names_the_hosts_that_lack_its_route():
    outcome = running(kube_network_plugin="bridge").add("w0").plan(limit=["w0"])
    assert {host for orders in outcome.steps.values() for host in orders} == {"w0"}
    assert all(f"192.0.2.{number}:6443" in outcome.text("w0", "balancer.cfg") for number in (11, 12, 13))
    assert outcome.steps["register"]["w0"]["nodes"][0]["pod_ranges"] == ["10.233.69.0/24"]
    assert "in need of a run: cp1, cp2, cp3, w1, w2." in outcome.notes
    unread = running(kube_network_plugin="bridge").switch_off("w1").add("w0").plan(limit=["w0"])
    assert "Not read, and likely to need a run too: w1." in unread.notes


def test_one_host_added_to_500_by_a_limit_involves_only_itself_and_the_servers():
    fleet = Fleet(*SERVERS, kube_pods_subnet="10.128.0.0/12")
    for number in range(1, 498):
        fleet.add(f"w{number}", address=f"10.1.{number // 250}.{number % 250 + 1}")
    workers = [name for name in fleet.converge().seen if name not in SERVERS]
    groups = {"kube_control_plane": SERVERS, "kube_node": [*workers, "w0"]}
    assert _observe.outside({"groups": groups, "ansible_play_hosts_all": ["w0"]}) == SERVERS
    plan = fleet.switch_off(*workers).add("w0", address="10.2.0.1").plan(limit=["w0"]).plan
    steps = plan.steps
    assert {host for orders in steps.values() for host in orders} == {"w0"}
    assert plan.api in SERVERS and plan.facts["key_donor"] in SERVERS
    assert [name for name, applicant in steps["approve"]["w0"]["applicants"].items() if applicant["awaited"]] == ["w0"]
    assert "10.1." not in json.dumps(steps["reach"])


@pytest.mark.parametrize(
    ("inside", "workers", "servers_read", "workers_read"),
    [(["w0"], 20, ["cp1", "e1"], 20), (["w0"], 21, ["cp1", "e1"], 0), (["cp1", "e1"], 21, [], 20)],
)
def test_of_many_workers_outside_a_limit_few_are_read(inside, workers, servers_read, workers_read):
    others = [f"w{number}" for number in range(100, 100 + workers)]
    groups = {"kube_control_plane": ["cp1"], "etcd": ["e1"], "kube_node": [*inside, *others]}
    read = _observe.outside({"groups": groups, "ansible_play_hosts_all": inside})
    assert read == [*servers_read, *others[:workers_read]]


def test_any_ready_api_server_serves_for_the_cluster():
    plan = (
        running()
        .switch_off("cp1")
        .finds("cp2", nodes=None)
        .plan(kube_cluster_name="shop", confirm=running().seen["w1"].record.name)
        .plan
    )
    assert plan.api == "cp3"
    assert plan.steps["kubeconfig"]["cp3"]["kubeconfig"]["servers"]["shop"] == "https://192.0.2.13:6443"


def test_a_node_that_the_inventory_lacks_is_reported():
    fleet = running().switch_off("w2")
    del fleet.groups["w2"]
    assert "Nodes that the inventory lacks, left as they are: w2." in fleet.plan().notes


def test_machines_are_prepared_without_making_a_cluster():
    steps = Fleet().switch_off("cp1").plan(roles=["host", "containerd"]).steps
    assert set(steps) == {"host_start", "containerd_start"}


def test_a_role_names_those_that_must_come_first():
    assert "It still lacks host, pki." in Fleet().refusal(roles=["etcd"])
    assert running().plan(roles=["etcd"], kubelet_max_pods=50).steps == {}


def test_the_plans_size_per_worker_does_not_grow_with_the_cluster():
    def size(workers):
        steps = Fleet("cp1", *(f"w{number}" for number in range(1, workers + 1))).plan().steps
        return len(json.dumps([orders.get("w1") for orders in steps.values()]))

    assert size(30) == size(10)


def test_containerd_gets_the_keys_of_its_configuration():
    extra = {"plugins": {"io.containerd.cri.v1.runtime": {"containerd": {"runtimes": {"kata": {"runtime_type": "k"}}}}}}
    config = tomllib.loads(Fleet("cp1").plan(containerd_extra_config=extra).text("cp1", "config.toml"))
    images, runtime = (config["plugins"][f"io.containerd.cri.v1.{name}"] for name in ("images", "runtime"))
    assert config["version"] == 4 and images["pinned_images"]["sandbox"] == "registry.k8s.io/pause:3.10.2"
    assert set(runtime["containerd"]["runtimes"]) == {"runc", "kata"}
    assert runtime["containerd"]["runtimes"]["runc"]["options"]["SystemdCgroup"] is True


def test_secrets_are_in_a_plan_only_sealed_for_their_host():
    fleet, key = Fleet("cp1", "w1"), base64.b64encode(b"hunter2!" * 4).decode()
    keys = fleet.with_transport_keys()
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "stringData": {"a": "hunter2"}}
    registry = {"registry": {"configs": {"registry.test": {"auth": {"password": "hunter2"}}}}}
    steps = fleet.plan(
        kube_encryption_key=key,
        kube_control_plane_extra_files={"tokens.csv": "hunter2,admin,1"},
        kubelet_static_pods={"web": {"spec": {"containers": [{"args": ["hunter2"]}]}}},
        containerd_extra_config={"plugins": {"io.containerd.cri.v1.images": registry}},
        kube_extra_manifests=[{"name": "mine", "definition": secret}],
        kubelet_extra_args={"node-labels": "in-plain-sight"},
    ).steps
    tokens, text = unsealed(steps["register"]["cp1"]["tokens"], keys["cp1"]), readable(steps)
    assert "in-plain-sight" in text
    for hidden in ("hunter2", key, *(token.partition(".")[2] for token in tokens["by_node"].values())):
        assert hidden not in text
    assert sealing.unseal(steps["keys_offer"]["cp1"]["recipe"]["given"]["encryption"], keys["cp1"]).decode() == key
    assert "hunter2" in json.dumps(unsealed(steps["addons"]["cp1"]["order"], keys["cp1"]))


def test_each_joining_node_gets_a_token_of_its_own():
    fleet = running("cp1").add("w1").add("w2")
    keys = fleet.with_transport_keys()
    steps = fleet.plan().steps
    tokens = unsealed(steps["register"]["cp1"]["tokens"], keys["cp1"])["by_node"]
    assert list(tokens) == ["w1", "w2"] and tokens["w1"] != tokens["w2"]
    for name, token in tokens.items():
        assert re.fullmatch(r"[a-z0-9]{6}\.[a-z0-9]{16}", token)
        assert (
            unsealed(steps["node_start"][name]["passes"][0]["data"], keys[name])["users"][0]["user"]["token"] == token
        )
        assert steps["approve"]["cp1"]["applicants"][name]["token_id"] == token[:6]
