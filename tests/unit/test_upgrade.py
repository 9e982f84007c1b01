import random
from dataclasses import replace

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.host import binaries, part
from ansible_collections.keelson.k8s.plugins.module_utils.host.changes import Changes
from ansible_collections.keelson.k8s.plugins.module_utils.kube import upgrade
from ansible_collections.keelson.k8s.plugins.plugin_utils import catalogue
from ansible_collections.keelson.k8s.plugins.plugin_utils.phases import maintenance
from tests.unit.fleet import EVERYONE, SERVERS, running

NEXT = {"kube_version": "1.35.7"}


def cluster(*names, **settings):
    return running(*names, **{"kube_version": "1.34.3", "etcd_version": "3.5.30", **settings})


def recorded(fleet, **settings):
    """As a run leaves it that was killed before its first restart."""
    return fleet.finds(*fleet.seen, record=fleet.plan(**settings).record)


def with_nodes(fleet, **fields):
    nodes = {name: {**node, **fields.get(name, {})} for name, node in fleet.seen["cp1"].nodes.items()}
    return fleet.finds(*SERVERS, nodes=nodes)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"kube_version": "1.36.3"}, "cannot skip a minor version. Go to a patch of 1.35 first."),
        ({"etcd_version": "3.7.1"}, "cannot skip a minor version. Go to a patch of 3.6 first."),
        ({"kube_version": "1.33.4", "kube_allow_downgrade": True}, "cannot go down a minor version"),
        ({"kube_version": "1.33.4"}, "cannot go down a minor version"),
        ({"kube_version": "1.33.4", "etcd_version": "3.5.16"}, "may be out of date"),
        ({"kube_version": "1.34.1"}, "kube_version is 1.34.1, but the cluster has 1.34.3. Your copy"),
        ({"runc_version": "1.0.0"}, "-e kube_allow_downgrade=true"),
        ({"flannel_version": "0.28.8"}, "-e kube_allow_downgrade=true"),
        ({**NEXT, "limit": ["cp1", "cp2", "w1"]}, "has to reach all servers before anything else"),
        ({**NEXT, "roles": ["addons"]}, "has to reach all servers before anything else"),
    ],
)
def test_an_unsafe_change_of_version_is_refused(given, said):
    assert any(said in line for line in cluster().refusals(**given))


def test_a_patch_goes_down_on_request_and_an_add_on_starts_at_any_version():
    assert cluster().plan(kube_version="1.34.1", kube_allow_downgrade="yes").work["control_plane_roll"] == SERVERS
    assert cluster().plan(dashboard_enabled=True, headlamp_version="0.40.0").record.versions["headlamp"] == "0.40.0"


def test_etcd_needs_its_prerequisite_patch_and_stays_behind_if_unset():
    old = cluster(etcd_version="3.5.25")
    assert "etcd 3.6 upgrades only from 3.5.26" in old.refusal(etcd_version="3.6.14")
    assert old.plan(**NEXT, etcd_version=None).record.versions["etcd"] == "3.5.25"
    outcome = cluster(etcd_version="3.5.26").plan(**NEXT, etcd_version=None)
    assert outcome.record.versions.items() >= catalogue.COMPANIONS["1.35"].items()
    assert {order["one_way"]["minor"] for order in outcome.steps["etcd_roll"].values()} == {"3.6"}


def test_a_kubelet_that_would_be_too_old_stops_the_upgrade_even_if_its_host_is_dead():
    assert with_nodes(cluster(), w2={"version": "1.32.0"}).switch_off("w2").plan(**NEXT)
    refusal = with_nodes(cluster(), w2={"version": "1.31.0"}).switch_off("w2").refusal(**NEXT)
    assert refusal.startswith("w2: kube_version is 1.35.7, but its kubelet is 1.31.0")


@pytest.mark.parametrize("given", [NEXT, {"kube_version": "1.34.9"}, {"etcd_version": "3.5.33"}])
def test_no_upgrade_begins_while_a_server_is_away(given):
    assert cluster().switch_off("cp3").refusal(**given).startswith("cp3: It does not answer")


def test_a_minor_needs_a_working_api_and_every_server_in_the_inventory():
    assert "no API server is ready" in cluster().finds(*SERVERS, nodes=None).refusal(**NEXT)
    assert list(cluster().finds(*SERVERS, nodes=None).plan(kube_version="1.34.9").steps["upgrade_backup"]) == SERVERS
    fleet = cluster()
    del fleet.groups["cp3"], fleet.seen["cp3"]
    assert fleet.refusal(**NEXT).startswith("cp3: It is a server of the cluster and may be running")


def test_an_older_release_than_the_record_names_is_refused():
    fleet = cluster()
    fleet.finds_record(*EVERYONE, versions={**fleet.seen["cp1"].record.versions, "keelson": "99.0.0"})
    assert "99.0.0 has already changed the cluster" in fleet.refusal()


def test_the_backup_is_made_once_with_the_old_programs_and_stays_on_the_hosts():
    backups = cluster().plan(**NEXT).steps["upgrade_backup"]
    assert list(backups) == SERVERS
    assert "/1.34.3/" in backups["cp1"]["config"]["programs"]["kube_apiserver"]
    assert "upgrade_backup" not in recorded(cluster(), **NEXT).plan(**NEXT).steps
    assert "upgrade_backup" not in cluster().plan(containerd_version="2.2.7").steps


def test_a_begun_upgrade_goes_on_with_the_version_unset_and_no_further():
    fleet = recorded(cluster(), **NEXT)
    work = fleet.plan(kube_version=None).work
    assert work["control_plane_roll"] == SERVERS and work["migrate"] == ["cp1"]
    assert "cannot skip" in fleet.refusal(kube_version="1.36.3")


def test_an_upgrade_can_be_given_up_until_an_api_server_has_moved():
    fleet = recorded(cluster(), **NEXT)
    assert not {"control_plane_roll", "upgrade_backup"} & fleet.plan().work.keys()
    assert "cannot go down" in fleet.finds_part("kube-apiserver", "cp2", drift=["its unit"]).refusal()
    fleet = recorded(cluster(), **NEXT)
    fleet.seen["cp1"] = cluster().converge(**NEXT).seen["cp1"]
    fleet.finds("cp1", record=fleet.seen["cp2"].record, etcd=fleet.seen["cp2"].etcd)
    assert "cannot go down" in fleet.refusal()


def test_objects_are_migrated_while_that_is_due_and_on_demand():
    assert "migrate" not in cluster().plan(kube_version="1.34.9").steps
    assert cluster().finds("cp2", migration_due=True).plan().work == {"migrate": ["cp1"]}
    assert cluster().plan(kube_migrate_storage="true").work == {"migrate": ["cp1"]}


def test_only_a_minor_drains_and_never_a_single_host():
    assert list(cluster().plan(**NEXT).steps["drain"]) == EVERYONE
    assert "drain" not in cluster().plan(kube_version="1.34.9").steps
    alone = cluster("cp1").plan(**NEXT).steps
    assert "drain" not in alone and list(alone["maintenance_begin"]) == ["cp1"]


def test_a_cordon_of_a_killed_upgrade_is_lifted_and_the_operators_is_not():
    fleet = with_nodes(cluster(), w1={"cordon": "operator"}, w2={"cordon": "upgrade"})
    assert list(fleet.plan().steps["drain"]) == ["w2"]
    assert list(fleet.finds("w1", maintenance="upgrade").plan().steps["maintenance_begin"]) == ["w1", "w2"]


def test_batches_cover_every_node_and_none_is_larger_than_asked():
    dice, workers = random.Random(5), [f"w{number}" for number in range(10)]
    outcome = cluster("cp1", *workers).plan(**NEXT)
    for given, most in [("1", 1), ("4", 4), ("5%", 1), ("35%", 3), ("100%", 9)]:
        hosts = [replace(h, settings=replace(h.settings, kube_upgrade_batch=given)) for h in outcome.plan.cluster.hosts]
        dice.shuffle(hosts)
        outcome.plan.cluster = replace(outcome.plan.cluster, hosts=hosts)
        maintenance.add_batches_to(outcome.plan)
        plays = outcome.plan.plays
        assert plays["nodes_rolling"][0] == "cp1" and sorted(plays["nodes_rolling"][1:]) == workers
        assert plays["node_batches"][:3] == [1, 1, most] and sum(plays["node_batches"]) == 11


def test_only_apis_that_the_target_removes_are_reported():
    metrics = "\n".join(
        f'{upgrade.METRIC}{{group="{group}",removed_release="{gone}",resource="a",subresource="",version="v1"}} 1'
        for group, gone in (("", ""), ("old", "1.9"), ("now", "1.35"), ("later", "1.36"))
    )
    assert upgrade.removed_by(metrics, "1.35") == ["a in now/v1", "a in old/v1"]


def test_old_programs_go_but_for_the_previous_and_those_that_a_container_needs(tmp_path, monkeypatch):
    def using(name, version):
        return part.Part(name, downloads=[part.Download("", "", "", "", str(tmp_path / "runc" / version), [], False)])

    for folder in ("runc/1", "runc/2", "runc/3", "runc/4", "bundles/k8s.io/a"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "bundles/k8s.io/a/options.json").write_text(f'{{"binary_name": "{tmp_path}/runc/2/runc"}}')
    monkeypatch.setattr(binaries, "BUNDLES", tmp_path / "bundles")
    for other, left in (("3", ["1", "2", "3", "4"]), ("4", ["2", "3", "4"])):
        monkeypatch.setattr(binaries, "all_recorded", lambda other=other: {"other": using("other", other)})
        binaries.clear(using("own", "3"), using("own", "4"), Changes(check=False))
        assert sorted(path.name for path in (tmp_path / "runc").iterdir()) == left
