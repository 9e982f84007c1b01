from ansible_collections.keelson.k8s.plugins.module_utils.host.part import digest_of
from ansible_collections.keelson.k8s.plugins.module_utils.pki.rings import Key
from ansible_collections.keelson.k8s.plugins.plugin_utils.checks import given_keys
from ansible_collections.keelson.k8s.plugins.plugin_utils.phases import report
from ansible_collections.keelson.k8s.plugins.plugin_utils.problems import Problems
from tests.unit.fleet import SERVERS, Fleet, running


def told(outcome):
    return report.lines(outcome.changes, [], check=True)[1:]


def test_a_cluster_that_is_right_has_no_plan():
    assert running().plan().changes == {}
    assert report.lines({}, [], check=True) == ["A real run would change nothing."]
    assert report.lines({}, [], check=False) == ["This run changed nothing."]


def test_a_real_run_ends_in_the_words_of_its_check():
    hosts = running().plan(kubelet_max_pods=5).changes
    check, real = (report.lines(hosts, ["deleted ConfigMap/a"], check) for check in (True, False))
    assert real == ["This run did this:", *check[1:]] and real[-2:] == ["  Through the API:", "    deleted ConfigMap/a"]


def test_helm_alone_is_not_called_the_control_plane():
    outline = report.outline(running().plan(helm_enabled=True).plan, exists=True)
    assert "  install or update the command-line tools: cp1, cp2, cp3" in outline
    assert not [line for line in outline if "control plane" in line]


def test_each_restart_names_its_own_settings_and_hosts_that_are_alike_come_together():
    fleet = running(etcd_snapshot_count=500, kubelet_max_pods=90).set("w1", kubelet_max_pods=50)
    del fleet.settings["etcd_snapshot_count"]
    assert told(fleet.plan(kube_apiserver_extra_args={"v": 2}, kube_scheduler_extra_args={})) == [
        "  cp1, cp2, cp3:",
        "    restart etcd (etcd_snapshot_count)",
        "    restart kube-apiserver (kube_apiserver_extra_args)",
        "  w1:",
        "    restart kubelet (kubelet_max_pods)",
    ]


def test_a_version_is_named_though_it_comes_through_the_record():
    items = running(kube_version="1.34.2").plan(kube_version="1.34.3").changes["w1"]
    assert {"action": "restart", "what": "kubelet", "because": ["kube_version"]} in items


def test_a_new_server_is_installed_and_the_others_only_reload():
    hosts = running().add("cp4").plan().changes
    assert {"install", "join"} <= {item["action"] for item in hosts["cp4"]}
    for host in (*SERVERS, "w1"):
        services = [(item["action"], item["what"]) for item in hosts[host] if item["action"] != "update"]
        assert services == [("reload", "balancer")]


def test_what_was_done_by_hand_is_named():
    fleet = running().finds_part("kubelet", "w1", drift=["/var/lib/kubelet/config.yaml"], stale=True)
    assert told(fleet.finds_part("containerd", "w2", running=False, healthy=False).plan()) == [
        "  w1:",
        "    restart kubelet (changed on the host: /var/lib/kubelet/config.yaml)",
        "  w2:",
        "    start containerd",
    ]


def test_hosts_and_roles_that_the_run_leaves_out_are_not_in_its_plan():
    changed = {"kubelet_max_pods": 5, "etcd_snapshot_count": 5}
    hosts = running().plan(limit=["cp1"], roles=["etcd"], **changed).changes
    assert hosts == {"cp1": [{"action": "restart", "what": "etcd", "because": ["etcd_snapshot_count"]}]}


def test_blank_hosts_have_everything_installed():
    lines = told(Fleet().plan())
    assert [line for line in lines if line.endswith(":")] and not [line for line in lines if "restart" in line]
    assert any(line.startswith("    install") and "kube-apiserver" in line for line in lines)


def test_a_record_from_before_settings_were_noted_blames_none():
    fleet = running().finds_part("kubelet", "w1", facts={})
    because = fleet.plan(kubelet_max_pods=5).changes["w1"][0]["because"]
    assert because == ["a setting or this release changed"]


def test_another_encryption_key_is_refused():
    own, other = "A" * 43 + "=", "B" * 42 + "A="
    fleet = running().finds(*SERVERS, rings={"encryption": [Key(digest_of(own), "name")]})
    for key, refused in ((own, False), (None, False), (other, True)):
        problems = Problems()
        given_keys.check(fleet.cluster(problems, kube_encryption_key=key), problems)
        assert bool(problems.errors) == refused


def test_a_preview_does_not_speak_of_objects_as_if_it_had_changed_them():
    told = report.lines({}, ["coredns: created Service a/removed", "updated Node w1", "shop: kept a"], check=True)
    assert [line.strip() for line in told[2:]] == [
        "coredns: create Service a/removed",
        "update Node w1",
        "shop: kept a",
    ]
