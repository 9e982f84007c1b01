"""The plans of maintain, remove_node and reset, and the parts of cleaning that need no host."""

import base64

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.module_utils.host import ledger
from ansible_collections.keelson.k8s.plugins.module_utils.reset import mounts, network
from ansible_collections.keelson.k8s.plugins.plugin_utils.operations import maintain, remove_node, reset
from ansible_collections.keelson.k8s.plugins.plugin_utils.operations.request import Request
from ansible_collections.keelson.k8s.plugins.plugin_utils.problems import Problems
from tests.unit.fleet import EVERYONE, SERVERS, Fleet, running


def shop(*names):
    return running(*names, kube_cluster_name="shop", kube_network_plugin="bridge")


def planned(operation, fleet, *nodes, confirm="shop", limit=None, **settings):
    problems = Problems()
    cluster = fleet.cluster(Problems() if operation is reset else problems, limit, **settings)
    problems.stop_if_any()
    plan = operation.make_plan(cluster, Request(list(nodes), confirm, frozenset(limit or fleet.seen)), problems)
    problems.stop_if_any()
    return plan


def refusal(*arguments, **more):
    with pytest.raises(Failure) as stop:
        planned(*arguments, **more)
    return str(stop.value)


def texts(order):
    return "".join(base64.b64decode(f["data"]).decode(errors="replace") for p in order["parts"] for f in p["files"])


def test_a_removed_server_leaves_etcd_the_balancers_the_routes_and_the_record():
    steps = planned(remove_node, shop(), "CP1", kube_version="1.37.0").steps
    assert steps["removal_forget"]["cp2"]["members"] == ["https://192.0.2.11:2380"]
    assert list(steps["removal_update"]) == list(steps["removal_record"]) == EVERYONE[1:]
    assert not any("192.0.2.11" in texts(order) for order in steps["removal_update"].values())
    record = steps["removal_record"]["w1"]
    assert list(record["servers"]) == ["cp2", "cp3"] and record["versions"]["kubernetes"] == "1.36.3"
    assert not steps["clean"]["cp1"]["deletes_data"]


@pytest.mark.parametrize("listed", [True, False])
def test_a_dead_server_is_removed_whether_or_not_the_inventory_still_lists_it(listed):
    fleet = shop().switch_off("cp1")
    if not listed:
        del fleet.groups["cp1"], fleet.seen["cp1"]
    plan = planned(remove_node, fleet, "cp1")
    assert plan.complete and "clean" not in plan.steps and plan.steps["removal_drain"]["cp2"]["nodes"][0]["dead"]
    assert plan.steps["removal_forget"]["cp2"]["members"] == ["https://192.0.2.11:2380"]


def test_a_removal_that_would_lose_the_cluster_or_is_mistyped_is_refused():
    assert "1 of etcd's 2 members" in refusal(remove_node, shop().switch_off("cp3"), "cp1")
    assert "0 of etcd's 0 members" in refusal(remove_node, shop("cp1", "e1"), "e1")
    assert "cannot lose its last" in refusal(remove_node, shop("cp1", "e1"), "cp1")
    assert "cannot lose its last" in refusal(remove_node, shop("cp1"), "cp1")
    assert "one at a time" in refusal(remove_node, shop(), "cp1", "cp2")
    assert "node is w9, which is no host" in refusal(remove_node, shop(), "w9")
    assert "-e node=NAME" in refusal(remove_node, shop())
    assert "confirm is yes, but the cluster is shop" in refusal(remove_node, shop(), "w1", confirm="yes")


def test_a_removal_applies_nothing_else_of_the_inventory():
    steps = planned(remove_node, shop(), "cp1", etcd_backup_keep=1).steps
    assert [part["name"] for part in steps["removal_update"]["cp2"]["parts"]] == [
        "balancer",
        "bridge",
        "command",
        "first-backup",
        "renewal",
        "approval",
    ]
    fleet = shop().set("cp2", ip="192.0.2.99").finds("cp2", addresses={"192.0.2.99/24": "eth0"})
    assert "cannot change to 192.0.2.99" in refusal(remove_node, fleet, "w2")


def test_a_reset_needs_the_name_of_each_hosts_own_cluster():
    fleet = shop().finds_record("w2", id="feed", name="other")
    assert "w2: confirm is shop, but the cluster is other" in refusal(reset, fleet)
    assert list(planned(reset, fleet, "w2", confirm="other").steps["clean"]) == ["w2"]
    assert "confirm=yes" in refusal(reset, Fleet("cp1"), confirm="")


def test_a_reset_ends_a_cluster_only_as_a_whole():
    assert "loses etcd's quorum" in refusal(reset, shop(), limit=["cp1", "cp2"])
    assert "last copy" in refusal(reset, shop("cp1", "e1"), "cp1")
    assert "last copy" in refusal(reset, shop().switch_off("cp2").wipe("cp3"), "cp1")
    for names in (["cp1"], SERVERS, ["w1"]):
        assert list(planned(reset, shop(), *names).steps["clean"]) == names
    assert not planned(reset, shop().switch_off("w2")).complete


def test_maintenance_takes_the_sick_first_then_servers_and_names_the_dead():
    plan = planned(maintain, shop().finds_part("kubelet", "w2", healthy=False).switch_off("w1"))
    assert list(plan.steps["maintenance_begin"]) == ["w2", *SERVERS] and "as failed: w1." in plan.summary[-1]
    assert plan.steps["maintenance_begin"]["cp1"]["gates"]["etcd"]["needed"] == 2
    assert "cannot be read" in refusal(maintain, shop(), kube_maintenance_tasks="/no/such.yml")
    assert "w3: It is not in the cluster yet" in refusal(maintain, shop().add("w3"))


def test_only_our_chains_and_the_jumps_into_them_are_removed():
    saved = """\
*filter
:INPUT DROP [0:0]
:KUBE-FIREWALL - [0:0]
:OWN - [0:0]
-A INPUT -m comment --comment "before -j KUBE-FIREWALL" -j OWN
-A INPUT -m comment --comment "a b" -j KUBE-FIREWALL
-A KUBE-FIREWALL -j DROP
COMMIT
*nat
:CNI-PODMAN - [0:0]
COMMIT
"""
    assert network.removal(saved).splitlines() == [
        "*filter",
        ":KUBE-FIREWALL - [0:0]",
        '-D INPUT -m comment --comment "a b" -j KUBE-FIREWALL',
        "-X KUBE-FIREWALL",
        "COMMIT",
    ]


def test_deleting_passes_neither_a_mount_point_nor_a_link(tmp_path):
    for file in ("ours/pod/volume/data", "ours/pod/log", "elsewhere/data"):
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).touch()
    (tmp_path / "ours/link").symlink_to(tmp_path / "elsewhere")
    volume = str(tmp_path / "ours/pod/volume")
    assert mounts.delete(str(tmp_path / "ours"), {volume}) == [volume]
    left = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*") if not path.is_dir()}
    assert left == {"ours/pod/volume/data", "elsewhere/data"}


def test_a_file_of_the_hosts_own_comes_back_also_when_a_step_is_repeated(tmp_path, monkeypatch):
    monkeypatch.setattr(ledger, "PATH", str(tmp_path / "added.json"))
    monkeypatch.setattr(ledger, "ORIGINALS", str(tmp_path / "originals"))
    own, new = tmp_path / "own", tmp_path / "new"
    own.write_text("the operator's")
    for path in (own, new, own, new):
        ledger.take_over(str(path))
        path.write_text("ours")
    for path in (own, new, own, new):
        ledger.give_back(str(path))
    assert own.read_text() == "the operator's" and not new.exists()
