"""What a hurried operator does to an inventory, and a power cut to a file."""

import re
from dataclasses import replace

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils import layout
from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.module_utils.host.observation import NOT_ENABLED
from ansible_collections.keelson.k8s.plugins.plugin_utils.checks import checklist
from ansible_collections.keelson.k8s.plugins.plugin_utils.operations import etcd as etcd_operations
from ansible_collections.keelson.k8s.plugins.plugin_utils.operations import maintain, remove_node, reset, rotate
from ansible_collections.keelson.k8s.plugins.plugin_utils.operations.request import Request
from ansible_collections.keelson.k8s.plugins.plugin_utils.operations.restore import sources
from ansible_collections.keelson.k8s.plugins.plugin_utils.problems import Problems
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings import arguments
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings.declaration import declarations
from tests.unit import test_restore
from tests.unit.fleet import SERVERS, Fleet, running
from tests.unit.test_keyring import received
from tests.unit.test_removal import planned, refusal, shop

LACKS = "It is a server of the cluster and may be running, but the inventory lacks it."


def drop(fleet, *names):
    for name in names:
        del fleet.groups[name], fleet.seen[name]
    return fleet


def restore(fleet, **given):
    return test_restore.asked(fleet, **{"confirm": "shop", **given})


@pytest.mark.parametrize("forgotten", [False, True], ids=["recorded", "known only to etcd"])
def test_nothing_changes_keys_data_or_members_without_a_server_that_may_run(forgotten):
    fleet = drop(shop(), "cp2", "cp3")
    if forgotten:
        fleet.finds_record(*fleet.seen, servers={"cp1": "192.0.2.11"})
    assert fleet.refusal().startswith(f"cp2, cp3: {LACKS}")
    assert f"cp2, cp3: {LACKS}" in refusal(reset, fleet)
    with pytest.raises(Failure, match=f"cp2, cp3: {LACKS}"):
        rotate.make_plan(
            fleet.cluster(Problems()), rotate.RotationRequest(("encryption",), [], False, True), Problems()
        )
    with pytest.raises(Failure, match="cp2, cp3: This run cannot stop them"):
        restore(fleet)
    with pytest.raises(Failure, match="cp2, cp3: etcd has a quorum, so at least one of them is running"):
        restore(fleet, etcd_restore_fenced="cp2,cp3")
    with pytest.raises(Failure, match=f"cp2, cp3: {LACKS}"):
        etcd_operations.Planner("etcd_stop", fleet.cluster(problems := Problems()), "cp1", fleet.seen, problems)
    assert f"cp2, cp3: {LACKS}" in refusal(maintain, fleet)


def test_servers_that_are_off_can_be_fenced_and_the_restored_record_lacks_them():
    fleet = drop(shop(), "cp2", "cp3").finds_part("etcd", "cp1", healthy=False)
    given = {"confirm": "shop", "etcd_restore_fenced": "cp2,cp3"}
    _, intent = test_restore.planned(fleet, fleet.seen["w1"].record, **given)
    assert list(intent["record"]["servers"]) == ["cp1"] and list(intent["fenced"]) == ["cp2", "cp3"]


@pytest.mark.parametrize("name", ["CP3.Example.com", "etcd3"])
def test_the_command_in_the_refusal_takes_the_server_out(name):
    others = ("cp1", "etcd1", "etcd2") if name == "etcd3" else ("cp1", "cp2")
    fleet = drop(shop(*others, name), name)
    assert f"remove_node -e node={name} -e confirm=shop" in fleet.refusal()
    steps = planned(remove_node, fleet, name).steps
    assert len(steps["removal_forget"]["cp1"]["members"]) == 1 and list(
        steps["removal_record"]["cp1"]["servers"]
    ) == list(others)


def test_a_server_that_is_renamed_in_the_inventory_is_still_the_same():
    fleet = shop()
    seen = fleet.seen["cp3"]
    drop(fleet, "cp3").add("third", "kube_control_plane", address="192.0.2.13", kube_override_hostname="cp3")
    fleet.seen["third"] = seen
    assert list(fleet.plan().record.servers) == ["cp1", "cp2", "third"]


def test_a_server_that_is_moved_out_of_its_group_stays_in_the_record_until_it_is_blank():
    fleet = shop()
    fleet.groups["cp3"] = frozenset(["kube_node"])
    assert sorted(fleet.plan().record.servers) == SERVERS
    assert sorted(fleet.wipe("cp3").plan().record.servers) == ["cp1", "cp2"]


@pytest.mark.parametrize("operation", [remove_node, reset])
def test_a_name_that_leads_to_another_machine_is_refused(operation):
    fleet = shop().add("old1", "kube_node", address="192.0.2.13")
    fleet.seen["old1"] = fleet.seen["cp3"]
    assert "old1: The machine that answers under this name, at 192.0.2.13, is cp3." in refusal(operation, fleet, "old1")
    fleet = shop()
    fleet.seen["w1"], fleet.seen["w2"] = fleet.seen["w2"], fleet.seen["w1"]
    assert "w1: The machine that answers under this name, at 192.0.2.15, is w2." in refusal(operation, fleet, "w1")


def test_a_dead_entry_cannot_take_another_hosts_member_or_node_with_it():
    fleet = shop().add("old1", "kube_node", ip="192.0.2.13").switch_off("old1")
    assert "which is the etcd member of cp3" in refusal(remove_node, fleet, "old1")
    fleet = shop().add("old1", "kube_node", kube_override_hostname="w2").switch_off("old1")
    assert "which is the Node of w2" in refusal(remove_node, fleet, "old1")


def test_a_restore_is_confirmed_by_the_name_that_the_hosts_have():
    fleet = shop()
    fleet.settings["kube_cluster_name"] = "staging"
    with pytest.raises(Failure, match="confirm is staging, but this cluster is shop"):
        restore(fleet, confirm="staging")


@pytest.mark.parametrize(
    "settings",
    [
        {"kube_oidc_auth": True},
        {"kube_vip_address": "198.51.100.9"},
        {"kube_apiserver_extra_args": {"etcd-prefix": "/b"}},
    ],
)
def test_a_restore_refuses_at_once_what_cluster_yml_would(settings):
    fleet = shop()
    fleet.settings.update(settings)
    with pytest.raises(Failure) as stop:
        restore(fleet)
    assert fleet.refusal() in str(stop.value)


def near_misses(group, *typed):
    arguments.refuse_near_misses(declarations(group), typed, problems := Problems())
    return problems.errors


@pytest.mark.parametrize("typed", ["nodes", "Node", "ndoe", "nod", "node_name", "host", "hosts", "limit"])
def test_a_near_miss_of_an_argument_is_refused(typed):
    (error,) = near_misses(arguments.HostArguments, typed, "confirm")
    assert error.startswith(f"{typed} is no argument of this playbook. Did you mean node?")


@pytest.mark.parametrize("empty", ["", " ", None])
def test_an_argument_that_is_empty_by_accident_does_not_mean_everything(empty):
    for group, name in (
        (arguments.EtcdArguments, "node"),
        (arguments.ResetArguments, "node"),
        (arguments.RotationArguments, "rotate_only"),
    ):
        found = test_restore.survey(shop(), **{name: empty})
        found.arguments(group)
        assert [error.partition(".")[0] for error in found.problems.errors] == [f"{name} is empty"]


def test_other_variables_are_no_near_misses():
    assert not near_misses(arguments.HostArguments, "node", "mode", "env", "config", "ansible_host", "node_pool_size")
    assert len(near_misses(arguments.RestoreArguments, "etcd_backup_file", "etcd_snapshot", "etcd_restore_fence")) == 3


def without_token(fleet, *names):
    for name in names:
        fleet.finds(name, etcd=replace(fleet.seen[name].etcd, token=""))
    return fleet


@pytest.mark.parametrize("names", [["cp2"], ["cp1", "cp2"]])
@pytest.mark.parametrize("generation", [0, 1])
def test_a_member_that_has_lost_the_note_of_its_token_runs_on_and_gets_it_again(names, generation):
    fleet = running()
    outcome = without_token(fleet.finds_record(*fleet.seen, generation=generation).switch_off("cp3"), *names).plan()
    assert outcome.work == {"etcd_start": names, "etcd_token": names}
    order = outcome.plan.calls()["etcd_start"]["cp2"]
    assert (order["parts"], order["data_token"]) == ([], outcome.record.etcd_token)


def test_old_data_is_not_taken_for_the_present_because_its_note_is_lost():
    halted = without_token(running(), "cp2").finds_part(
        "etcd", "cp2", running=False, healthy=False, drift=[NOT_ENABLED]
    )
    halted.finds("cp2", etcd=replace(halted.seen["cp2"].etcd, members=[]))
    started = without_token(running(), "cp2")
    old = [{**member, "id": f"old {member['id']}"} for member in started.seen["cp2"].etcd.members]
    started.finds("cp2", etcd=replace(started.seen["cp2"].etcd, members=old))
    for fleet in (halted, started):
        assert list(fleet.plan().steps["etcd_join"]) == ["cp2"] and "etcd_token" not in fleet.plan().steps


def without_record(fleet, *names):
    return fleet.finds(*names, record=None, record_is_lost=True)


@pytest.mark.parametrize("generation", [0, 1])
def test_a_host_that_has_lost_every_record_is_known_by_what_it_holds_and_nothing_stops(generation):
    fleet = running()
    fleet.finds_record(*fleet.seen, generation=generation).loses_parts("cp2", *fleet.seen["cp2"].parts)
    outcome = without_record(without_token(fleet, "cp2"), "cp2", "w1").plan()
    assert list(outcome.steps["record"]) == ["cp2", "w1"] and outcome.record == fleet.seen["cp1"].record
    assert not {"fence", "etcd_join", "keys_accept", "upgrade_backup", "drain"} & outcome.steps.keys()
    assert outcome.steps["etcd_roll"]["cp2"]["gates"] and outcome.steps["control_plane_roll"]["cp2"]["gates"]
    assert {item["action"] for item in outcome.changes["cp2"] if item["what"] in layout.SERVERS} == {"update"}


def test_a_lost_record_hides_neither_a_missed_restore_nor_another_cluster():
    fleet = running()
    fleet.finds_record(*fleet.seen, generation=1).finds("cp2", etcd=replace(fleet.seen["cp2"].etcd, token="old"))
    assert list(without_record(fleet, "cp2").plan().steps["fence"]) == ["cp2"]
    stray = without_record(running().finds("w1", keys={"pki/ca.crt": "another"}), "w1")
    assert stray.refusal().startswith("w1: It holds a cluster, but its /var/lib/keelson/cluster.json is missing")


def test_hosts_that_have_all_lost_their_record_are_neither_built_anew_nor_reset_without_a_backup():
    fleet = without_record(shop("cp1"), "cp1")
    assert "take the record from the newest backup" in fleet.refusal()
    assert "has lost its record, so it cannot be backed up" in refusal(reset, fleet)


def sick_member(fleet, *names, **fields):
    for name in names:
        fleet.finds(name, etcd=replace(fleet.seen[name].etcd, members=[], **fields), nodes=None)
    return fleet.finds_part("etcd", *names, running=False, healthy=False)


@pytest.mark.parametrize("sign", ["is_damaged", "is_crashing"])
def test_a_member_that_fails_on_its_data_joins_again_while_the_others_have_a_quorum(sign):
    outcome = sick_member(running(), "cp2", **{sign: True}).plan()
    assert outcome.work == {"etcd_join": ["cp2"]}
    assert "cp2: Its etcd data is damaged, and is set aside." in outcome.warnings


def test_data_is_kept_if_a_crash_may_have_another_cause_or_there_is_no_quorum():
    def crashing(*names):
        return sick_member(running(), *names, is_crashing=True)

    for fleet in (
        crashing("cp2").finds_part("etcd", "cp2", drift=["/etc/systemd/system/etcd.service"]),
        crashing("cp2").finds("cp2", listening={"2380": "nginx"}),
        crashing(*SERVERS),
    ):
        assert "etcd_join" not in fleet.plan().steps
    full = sick_member(running(), "cp2", is_crashing=True, free_bytes=1 << 20)
    assert full.refusal().startswith("cp2: The disk under /var/lib/etcd is full: it has 1 MiB left")
    two = sick_member(running(), "cp1", "cp2", is_damaged=True).finds_part("etcd", "cp3", healthy=False).refusal()
    assert "etcd's database is damaged on cp1, cp2" in two and "etcd_restore_from_member=cp3" in two


def test_another_clusters_inventory_is_refused_and_a_new_name_has_to_be_confirmed():
    fleet = shop()
    assert "but these hosts are the cluster shop" in fleet.refusal(kube_cluster_name="staging")
    assert "these hosts are the cluster shop" in fleet.refusal(kube_cluster_name="staging", confirm="staging")
    assert fleet.plan(kube_cluster_name="staging", confirm="shop").record.name == "staging"


def test_maintain_does_not_drain_one_node_and_reboot_another():
    fleet = shop()
    fleet.seen["w1"], fleet.seen["w2"] = fleet.seen["w2"], fleet.seen["w1"]
    assert "w1: The machine that answers under this name, at 192.0.2.15, is w2." in refusal(maintain, fleet)


def test_a_server_that_is_moved_out_of_its_group_keeps_its_gates():
    fleet = shop()
    fleet.groups["cp1"] = frozenset(["kube_node"])
    gates = planned(maintain, fleet).steps["maintenance_begin"]["cp1"]["gates"]
    assert {name: gate["needed"] for name, gate in gates.items()} == {"etcd": 2, "kube-apiserver": 1}


def test_a_server_that_is_listed_as_a_worker_is_neither_reset_at_the_quorums_cost_nor_left_behind():
    fleet = sick_member(shop(), "cp2")
    fleet.groups["cp3"] = frozenset(["kube_node"])
    assert "cp3: Without it the cluster loses etcd's quorum" in refusal(reset, fleet, "cp3")
    assert "cp1, cp2: Without it the cluster loses" in refusal(reset, fleet, "cp1", "cp2")
    behind = "cp3: It is a server of the cluster, but no longer in the group for that"
    for seen in (fleet.seen["cp3"], None):
        fleet.seen["cp3"] = seen
        assert any(each.startswith(behind) for each in fleet.refusals(kube_version="1.36.4"))
        with pytest.raises(Failure, match=behind):
            rotate.make_plan(
                fleet.cluster(Problems()), rotate.RotationRequest(("encryption",), [], False, True), Problems()
            )


def test_maintain_says_beforehand_that_the_quorum_cannot_spare_a_host():
    fleet = sick_member(shop(), "cp2")
    maintain.make_plan(fleet.cluster(problems := Problems()), Request(["cp3"], "", frozenset(fleet.seen)), problems)
    assert problems.warnings == [
        "cp3: As things are, etcd has no quorum without it, and the run stops when it comes to it."
    ]


def test_a_record_without_the_prefix_serves_every_operation():
    fleet = shop()
    fixed = {name: value for name, value in fleet.seen["w1"].record.fixed.items() if name != "etcd-prefix"}
    steps = planned(remove_node, fleet.finds_record(*fleet.seen, fixed=fixed), "w1").steps
    assert steps["removal_record"]["cp1"]["fixed"] == {**fixed, "etcd-prefix": "/registry"}
    assert planned(reset, fleet).steps["reset_backup"]["cp1"]["config"]["etcd_prefix"] == "/registry"


def test_backups_of_the_cluster_that_was_here_before_lead_to_the_commands_that_bring_it_back(tmp_path):
    fleet = shop()
    fleet.settings["etcd_backup_store"] = str(tmp_path)
    record = fleet.seen["w1"].record
    old = replace(record, id="01d", name="old")

    def said(*held):
        found, request = restore(fleet)
        with pytest.raises(Failure) as stop:
            sources.choose(found.cluster, request, test_restore.looked(found, cp1=held), found.problems)
        return str(stop.value)

    earlier, ours = test_restore.label(old, 2), test_restore.label(record, 3)
    commands = f"reset -e confirm=shop\n.*etcd_restore -e confirm=old -e etcd_backup=cp1:.*/{earlier.file}$"
    assert re.search(commands, said(earlier)) and re.search(commands, said(earlier, ours))
    # Two clusters that share a directory.
    assert "reset" not in said(earlier, ours, test_restore.label(record, 1))


def test_only_a_control_plane_host_that_leaves_gives_up_backups_for_a_newer_one():
    ((maker, order),) = planned(remove_node, shop(), "cp1").steps["removal_backup"].items()
    assert (maker, order["purpose"]) == ("cp2", "removal") and "192.0.2.11" not in str(order["config"]["endpoints"])
    assert "removal_backup" not in planned(remove_node, shop(), "w1").steps


def damage(fleet, key, *names):
    for name in names:
        sound = {each: digest for each, digest in fleet.seen[name].keys.items() if each != key}
        fleet.finds(name, keys=sound, damaged_keys=[key])
    return fleet


@pytest.mark.parametrize("key", layout.CLUSTER_KEYS)
def test_a_damaged_key_is_mended_from_the_last_sound_copy_and_never_handed_on(key):
    outcome = damage(running(), key, "cp1", "cp2").plan()
    assert outcome.plan.facts["key_donor"] == "cp3"
    assert received(outcome) == {"cp1": [key], "cp2": [key]}
    assert f"cp1, cp2: Its {key} is damaged, and is replaced by that of cp3." in outcome.warnings
    assert f"On cp3, {key} is damaged" in damage(running(), key, *SERVERS).refusal()


@pytest.mark.parametrize(
    ("setting", "flag", "same", "other"),
    [
        ("kube_apiserver_extra_args", "etcd-prefix", "/registry/", "/other"),
        ("kube_apiserver_extra_args", "service-cluster-ip-range", "10.233.0.0/18", "10.96.0.0/12"),
        ("kube_controller_extra_args", "service-cluster-ip-range", "10.233.0.0/18", "10.96.0.0/12"),
        ("kube_controller_extra_args", "cluster-cidr", "10.233.64.0/18", "10.244.0.0/16"),
    ],
)
def test_no_flag_gets_round_a_setting_that_cannot_change(setting, flag, same, other):
    assert f"to {other}, and that cannot change" in running().refusal(**{setting: {flag: other}})
    running().plan(**{setting: {flag: same}})
    born = Fleet().converge(**{setting: {flag: other}})
    assert born.plan().work == {}
    assert f"would change {flag} from {other}" in born.refusal(**{setting: {flag: same}})


def test_the_last_sound_copy_of_a_key_is_neither_reset_nor_removed():
    fleet = damage(shop(), "pki/sa.key", "cp1", "cp2")
    assert "last copy" in refusal(reset, fleet, "cp3") and refusal(remove_node, fleet, "cp3")


def test_a_cluster_keeps_the_prefix_that_it_was_born_with():
    born = Fleet().converge(kube_apiserver_extra_args={"etcd-prefix": "/other"})
    assert "from /other to /registry" in born.refusal(kube_apiserver_extra_args={})
    assert '"etcd_prefix": "/other"' in born.plan().text("cp1", "backup.json")
    recorded = born.seen["w1"].record
    born.finds_record(*born.seen, fixed={name: each for name, each in recorded.fixed.items() if name != "etcd-prefix"})
    assert born.plan().record.fixed == recorded.fixed
    assert "from /other to /registry" in born.refusal(kube_apiserver_extra_args={}, roles=["pki"])
    with pytest.raises(Failure, match="from /other to /registry"):
        test_restore.planned(Fleet(kube_cluster_name=recorded.name), recorded, confirm=recorded.name)
    split = Fleet().set("cp2", kube_apiserver_extra_args={"etcd-prefix": "/b"}).refusal()
    assert split.startswith("cp2: kube_apiserver_extra_args has the etcd-prefix /b here, and /registry on cp1")


@pytest.mark.parametrize("name", ["w9", "ip-10-0-0-7", "rclone"])
def test_a_hosts_name_does_not_decide_whether_a_bad_setting_stops_a_backup(name):
    cluster = running().add(name, "kube_node", kubelet_max_pods="many").cluster(problems := Problems())
    assert [(each.hosts, each.setting) for each in problems.refusals] == [((name,), "kubelet_max_pods")]
    checklist.run(checklist.BACKUP, cluster, problems)
    assert not problems.errors and problems.warnings[0].startswith(
        f"{name}: cluster.yml would refuse this: kubelet_max"
    )


def test_a_bad_value_is_shown_whole_unless_it_may_hold_a_token():
    assert 'kube_cluster_name is "what?ever"' in Fleet().refusal(kube_cluster_name="what?ever")
    assert "hunter2" not in Fleet().refusal(download_mirror="example.com/files?token=hunter2")


def test_only_a_reset_that_ends_a_cluster_makes_a_backup_and_it_stops_if_it_cannot():
    (order,) = planned(reset, shop().finds_part("etcd", "cp1", healthy=False)).steps["reset_backup"].values()
    assert (order["purpose"], len(order["config"]["endpoints"])) == ("reset", 2)
    assert not any("reset_backup" in planned(reset, shop(), name).steps for name in ("w1", "cp1"))
    down = shop().finds_part("etcd", *SERVERS, healthy=False)
    assert "no member of etcd is healthy. To go on without a backup, add -e skip_backup=true" in refusal(reset, down)
    reset.make_plan(down.cluster(problems := Problems()), Request([], "shop", frozenset(down.seen), True), problems)
    assert not problems.errors


@pytest.mark.parametrize(
    ("healthy", "given", "backs_up"), [(True, {}, True), (True, {"skip_backup": "yes"}, False), (False, {}, False)]
)
def test_a_restore_over_a_working_cluster_backs_it_up(healthy, given, backs_up):
    fleet = shop().finds_part("etcd", *SERVERS, healthy=healthy)
    steps, _ = test_restore.planned(fleet, fleet.seen["w1"].record, confirm="shop", **given)
    assert ("restore_backup" in steps) == backs_up
