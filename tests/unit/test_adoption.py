"""What `adopt` decides: the survey's proposal and refusals, the plans, and what other playbooks may do meanwhile."""

import hashlib
import json
from dataclasses import replace

import pytest
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar, trust_as_template
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.keelson.k8s.plugins.module_utils.adoption import inspection
from ansible_collections.keelson.k8s.plugins.module_utils.adoption.findings import CarriedFile, Findings, Key
from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.module_utils.record import ClusterRecord
from ansible_collections.keelson.k8s.plugins.plugin_utils.addons import registry
from ansible_collections.keelson.k8s.plugins.plugin_utils.adoption import differences
from ansible_collections.keelson.k8s.plugins.plugin_utils.checks import checklist
from ansible_collections.keelson.k8s.plugins.plugin_utils.problems import Problems
from tests.unit.fleet import SERVERS, running
from tests.unit.kubeadm_fleet import KubeadmFleet

SECRET = "A" * 43 + "="


def encryption(provider="secretbox", resources="[secrets]", secret=SECRET):
    text = f"resources:\n- resources: {resources}\n  providers:\n  - {provider}:\n      keys:\n      - name: key\n"
    return inspection.masked(f"{text}        secret: {secret}\n  - identity: {{}}\n")


def surveyed(*names):
    fleet = KubeadmFleet(*names)
    return fleet.take(fleet.survey()[0])


def test_the_proposal_describes_the_cluster_and_leaves_the_rest_for_later():
    proposed, errors = KubeadmFleet().survey()
    assert errors == [] and not any(proposed.by_host.values())
    assert {
        "kube_cluster_name": "shop",
        "kube_version": "1.34.3",
        "etcd_version": "3.6.5",
        "kube_network_plugin": "foreign",
        "kube_service_addresses": "10.96.0.0/12",
        "kube_dns_address": "10.96.0.10",
        "etcd_heartbeat_interval": 100,
        "loadbalancer_apiserver": {"address": "api.shop.test", "port": 8443},
        "supplementary_addresses_in_ssl_keys": ["old.shop.test"],
        "kube_proxy_mode": "ipvs",
        "kube_proxy_config_extra_args": {"conntrack": {"maxPerCore": 0}},
        "kube_encrypt_secret_data": False,
        "kube_apiserver_extra_args__unhardened": {"anonymous-auth": "true", "profiling": [], "tls-cipher-suites": []},
    }.items() <= proposed.groups["all"].items()


def test_a_second_survey_with_the_file_in_place_writes_the_same():
    assert surveyed().survey()[0].text() == KubeadmFleet().survey()[0].text()


names = st.sampled_from(["event-ttl", "v", "feature-gates", "profiling", "kube-api-qps", "tls-min-version"])
values = st.lists(st.text('ab"\\ {}%$:,#é', min_size=1).filter(str.strip), min_size=1, max_size=2)
programs = st.sampled_from(["kube-apiserver", "kube-controller-manager", "kube-scheduler", "etcd", "kubelet"])


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.tuples(programs, st.sets(st.sampled_from(["cp1", "cp2"]), min_size=1), names, values), max_size=5))
def test_every_flag_comes_through_ansible_into_our_unit_as_it_was(extra):
    fleet = KubeadmFleet("cp1", "cp2", "w1")
    for program, on, flag, value in extra:
        fleet.runs(program, *on, flags={flag: value})
    proposed, errors = fleet.survey()
    assert errors == []
    read = json.loads(json.dumps(Templar().template(DataLoader().load(trust_as_template(proposed.text())))))["all"]
    groups = {"all": read["vars"], **{name: each["vars"] for name, each in read.get("children", {}).items()}}
    plan = fleet.take(replace(proposed, groups=groups, by_host=read.get("hosts", {}))).step("swap")
    for host in plan.cluster.control_plane:
        ours = differences.our_flags(plan.cluster, host)
        for program, _, flag, _ in extra:
            if live := fleet.findings[host.name].programs[program].flags.get(flag):
                assert ours[program][flag] == live


def test_what_names_a_host_is_not_handed_to_the_hosts_that_are_added_later():
    fleet = KubeadmFleet("cp1", "w1").kubelet_has("w1", address="192.0.2.12", kubeReserved={"cpu": "1"})
    proposed, errors = fleet.survey()
    assert errors == []
    assert proposed.groups["kube_node"] == {"kubelet_config_extra_args__adopted_node": {"kubeReserved": {"cpu": "1"}}}
    assert proposed.by_host["w1"] == {"kubelet_config_extra_args__adopted_host": {"address": "192.0.2.12"}}


def test_keys_and_files_that_may_hold_one_stay_out_of_the_file():
    files = {"policy.yaml": CarriedFile(hashlib.sha256(b"rules").hexdigest(), "rules")}
    files["tokens.csv"] = CarriedFile(hashlib.sha256(b"").hexdigest())
    proposed, errors = KubeadmFleet("cp1").has("cp1", files=files, encryption=encryption()).survey()
    assert errors == [] and SECRET not in encryption() + proposed.text()
    assert proposed.groups["all"]["kube_control_plane_extra_files__adopted"] == {
        "policy.yaml": "rules",
        "tokens.csv": {"src": "/dev/null"},
    }
    assert "kube_encrypt_secret_data" not in proposed.text()


def test_what_kubespray_sets_up_also_holds_for_a_new_host_and_a_newer_etcd():
    older = {"experimental-initial-corrupt-check": ["True"], "experimental-watch-progress-notify-interval": ["9s"]}
    fleet = KubeadmFleet("cp1").runs("etcd", "cp1", flags=older).runs("containerd", "cp1", version="2.2.1")
    proposed, errors = fleet.kubelet_has("cp1", protectKernelDefaults=True).survey()
    found = proposed.groups["all"]
    assert errors == [] and found["containerd_version"] == "2.2.1"
    assert found["host_sysctls__adopted"]["vm.overcommit_memory"] == "1"
    assert found["etcd_extra_args__adopted"]["watch-progress-notify-interval"] == "9s"
    assert "experimental" not in proposed.text()


def with_node(fleet, **fields):
    fleet.view["nodes"]["w1"].update(fields)


def without_key(fleet, name):
    fleet.has("cp2", keys={each: key for each, key in fleet.findings["cp2"].keys.items() if each != name})


OBSTACLES = {
    "bring it to one of": lambda f: [
        f.runs(program, name, version="1.32.1")
        for name, found in list(f.findings.items())
        for program in found.programs.keys() - {"etcd", "containerd"}
    ],
    "Kubernetes runs in several versions": lambda f: f.runs("kubelet", "w1", version="1.33.4"),
    "etcd runs in several versions": lambda f: f.runs("etcd", "cp1", version="3.5.21"),
    "which is not supported": lambda f: f.runs("etcd", *SERVERS, version="3.5.9"),
    "alarm NOSPACE": lambda f: f.has("cp1", obstacles=["Its etcd is not healthy: alarm NOSPACE."]),
    "is a learner": lambda f: f.members[1].update(is_learner=True),
    "no listed host runs": lambda f: f.members.append({**f.members[0], "peer_url": "https://192.0.2.99:2380"}),
    "with the ports 2379 and 2380": lambda f: f.runs("etcd", "cp1", flags={"advertise-client-urls": ["https://a:1"]}),
    "--etcd-servers-overrides=": lambda f: f.runs("kube-apiserver", "cp1", flags={"etcd-servers-overrides": ["/e#x"]}),
    "Node is not Ready": lambda f: with_node(f, ready="False"),
    "lacks the Nodes ghost": lambda f: f.view["nodes"].update(ghost={}),
    "has no Node w1": lambda f: f.view["nodes"].pop("w1"),
    "not an address of the host": lambda f: with_node(f, address="192.0.2.200"),
    "It lacks pki/ca.key": lambda f: without_key(f, "pki/ca.key"),
    "differs from that on cp1": lambda f: f.has("cp2", keys={**f.findings["cp2"].keys, "pki/sa.key": Key("x", "/k")}),
    "other keys in --client-ca-file": lambda f: f.runs("kube-scheduler", "cp1", digests={"client-ca-file": ["x"]}),
    "encrypted with kms": lambda f: f.has(*SERVERS, encryption=encryption("kms")),
    "names secrets, configmaps": lambda f: f.has(*SERVERS, encryption=encryption(resources="[secrets, configmaps]")),
    "different EncryptionConfigurations": lambda f: f.has("cp2", encryption=encryption()),
    "is not 32 bytes": lambda f: f.has(*SERVERS, encryption=encryption(secret="A" * 22 + "==")),
    "It does not run kubelet": lambda f: f.findings.update(w1=Findings()),
    "It does not run kube-apiserver": lambda f: f.findings.update(cp1=Findings()),
    "runs Docker": lambda f: f.finds("w1", beside=["docker"]),
    "runtime at unix:///run/crio": lambda f: f.kubelet_has("w1", containerRuntimeEndpoint="unix:///run/crio/crio.sock"),
    "cgroupDriver: cgroupfs": lambda f: f.kubelet_has("w1", cgroupDriver="cgroupfs"),
    "--root-dir=/data": lambda f: f.runs("kubelet", "w1", flags={"root-dir": ["/data"]}),
    "would end pods: a/b": lambda f: with_node(f, misfits=["a/b no longer selects the node's labels"]),
    "Calico keeps its data in etcd": lambda f: f.view.update(has_calico_in_etcd=True),
    "--cloud-provider=external": lambda f: f.runs("kubelet", "w1", flags={"cloud-provider": ["external"]}),
    "only IPv4 can be first": lambda f: f.runs(
        "kube-apiserver", *SERVERS, flags={"service-cluster-ip-range": ["fd::/108"]}
    ),
    "cluster.x-k8s.io owns its Node": lambda f: with_node(f, owner="cluster.x-k8s.io"),
    "list kube-apiserver:hostAliases in adopt_drop": lambda f: f.runs("kube-apiserver", "cp1", extras=["hostAliases"]),
    "Put it in the group kube_control_plane": lambda f: f.groups.update(cp3=frozenset(["kube_node"])),
    "kube_vip_address is set": lambda f: f.settings.update(kube_vip_address="192.0.2.250"),
    "switches on the add-ons metallb": lambda f: f.settings.update(metallb_addresses="192.0.2.240/29"),
    "--audit-log-path of kube-apiserver": lambda f: f.settings.update(kubernetes_audit=True),
    "maxPods of the kubelet": lambda f: f.settings.update(kubelet_max_pods=50),
}


@pytest.mark.parametrize("cause", OBSTACLES)
def test_what_stands_in_the_way_is_named(cause):
    fleet = KubeadmFleet(*SERVERS, "w1")
    OBSTACLES[cause](fleet)
    assert cause in "\n".join(fleet.survey()[1])


def test_what_cannot_be_kept_goes_only_when_it_is_named():
    fleet = KubeadmFleet("cp1").runs("kube-apiserver", "cp1", flags={"audit-log-path": ["/var/log/audit.log"]})
    assert "list kube-apiserver:audit-log-path in adopt_drop" in fleet.survey()[1][0]
    proposed, errors = fleet.survey(["kube-apiserver:audit-log-path"])
    assert errors == [] and "audit-log-path: /var/log/kubernetes/audit.log" in proposed.text()


def test_a_swap_needs_the_file_the_name_and_every_setting_as_found():
    assert "lacks adopted.yml" in KubeadmFleet().refused("swap")
    fleet = surveyed()
    assert "pass -e confirm=shop" in fleet.refused("swap", confirm="")
    assert "kube_version would be" in fleet.refused("swap", kube_version="1.35.0")
    assert "kube_encrypt_secret_data would be true" in fleet.refused("swap", kube_encrypt_secret_data=True)
    assert "would lose old.shop.test" in fleet.refused("swap", supplementary_addresses_in_ssl_keys=[])
    assert "--event-ttl of kube-apiserver" in fleet.runs("kube-apiserver", "cp2", flags={"event-ttl": ["2h"]}).refused(
        "swap"
    )


def test_kubelets_go_first_with_a_worker_ahead_and_servers_behind_their_gates():
    plan = surveyed().step("swap")
    plays = plan.hosts_of_plays()
    assert plays["swap_nodes_rolling"] == ["w1", "w2", *SERVERS] and plays["node_batches"] == [1] * 5
    for order in plan.steps["swap_servers"].values():
        assert {name: gate["needed"] for name, gate in order["safeguards"]["gates"].items()} == {
            "etcd": 2,
            "kube-apiserver": 1,
        }
    assert list(plan.steps["adopt_backup"]) == ["cp1"]
    assert [order["makes_encryption_key"] for order in plan.steps["adopt_prepare"].values()].count(True) == 1
    assert {order["record"]["adoption"] for order in plan.steps["adopt_prepare"].values()} == {"swapping"}
    assert not any(
        part["name"] == "containerd"
        for order in plan.steps["adopt_prepare"].values()
        for part in order["converge"]["parts"]
    )


def test_an_undo_takes_back_only_what_was_swapped_also_without_the_file():
    fleet = KubeadmFleet().has(*SERVERS, "w1", "w2", is_saved=True).has("w1", swapped=["node"])
    plan = fleet.has("cp2", swapped=["node", "servers"]).step("undo", confirm="yes")
    assert (list(plan.steps["return_servers"]), plan.plays["return_nodes_rolling"]) == (["cp2"], ["w1", "cp2"])
    assert len(plan.steps["erase"]) == 5
    assert not KubeadmFleet().step("undo", confirm="").steps


def test_no_host_goes_back_if_one_has_lost_its_way_back():
    fleet = KubeadmFleet("cp1", "w1").has("cp1", is_saved=True)
    fleet.finds(
        "cp1", "w1", record=ClusterRecord("1", "shop", fixed={"kube_network_plugin": "foreign"}, adoption="swapped")
    )
    assert "w1: It has lost /var/lib/keelson/adoption" in fleet.refused("undo")


def adopted(state):
    fleet = running("cp1", "w1", kube_network_plugin="foreign")
    return fleet.finds_record("cp1", "w1", adoption=state)


@pytest.mark.parametrize("operation", sorted(set(checklist.OPERATIONS) - {checklist.ADOPT, checklist.AFTER_RESTORE}))
def test_until_the_commit_only_what_leaves_the_way_back_may_run(operation):
    def is_refused(state):
        problems = Problems()
        try:
            checklist.run(operation, adopted(state).cluster(problems), problems)
        except Failure as error:
            return "being adopted" in str(error)
        return False

    harmless = (checklist.BACKUP, checklist.MAINTAIN, *checklist.OF_ETCD)
    assert [is_refused(state) for state in ("swapping", "swapped", "committed")] == [
        operation != checklist.BACKUP,
        operation not in harmless,
        False,
    ]


def test_an_adopted_cluster_is_not_run_without_its_file():
    assert "Put adopted.yml" in adopted("committed").refusal(kube_network_plugin="flannel")


def test_a_foreign_containerd_stays_until_it_is_replaced_on_a_drained_host():
    fleet = adopted("committed")
    parts = {name: state for name, state in fleet.seen["w1"].parts.items() if name != "containerd"}
    fleet.finds("w1", parts=parts, foreign=["containerd.service"], foreign_logins=["registry.shop.test"])
    assert fleet.plan(containerd_foreign=True).work == {}
    assert "has a login for registry.shop.test" in fleet.refusal()
    fleet.finds("w1", foreign_logins=[])
    assert {"drain": ["w1"], "runtime_takeover": ["w1"]}.items() <= fleet.plan().work.items()
    assert "Add node to the tags" in fleet.refusal(roles=["containerd"])


def test_only_an_adopted_cluster_has_foreign_addons_or_takes_any_over():
    def marks(fleet):
        found = registry.steps(fleet.plan(coredns_foreign=True).plan.cluster, str)
        return {step.title: (step.is_foreign, step.inherits) for step in found if step.is_foreign or step.inherits}

    assert marks(adopted("committed")) == {"coredns": (True, True), "kube-proxy": (False, True)}
    assert marks(adopted("")) == {}


def test_a_foreign_kube_proxy_may_lag_only_as_far_as_kubernetes_allows():
    fleet = adopted("committed").finds("cp1", inherited={"kube_proxy": "1.34.0"})
    assert "stays at 1.34.0" in fleet.plan(kube_version="1.37.2", kube_proxy_foreign=True).warnings
    fleet.finds("cp1", inherited={"kube_proxy": "1.33.0"})
    assert "too old for 1.37.2" in fleet.refusal(kube_version="1.37.2", kube_proxy_foreign=True)


def test_a_workers_balancer_takes_the_port_of_kubesprays_proxy():
    outcome = running("cp1", "w1").plan(kube_apiserver_worker_port=6443)
    assert outcome.work == {"network": ["w1"]} and "bind 127.0.0.1:6443" in outcome.text("w1", "balancer.cfg")
