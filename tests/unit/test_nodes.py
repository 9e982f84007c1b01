from ansible_collections.keelson.k8s.plugins.module_utils.kube.nodes import CLOUD, UNINITIALIZED, Node, patch
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings.parser import merged
from tests.unit.fleet import Fleet, running

ROLE = "node-role.kubernetes.io/control-plane"
GPU = {"key": "gpu", "value": "true", "effect": "NoSchedule"}
CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule", "timeAdded": "2030-01-01T00:00:00Z"}
THEIRS = {"metadata": {"labels": {"zone": "z"}, "annotations": {"note": "n"}}, "spec": {"taints": [CORDON]}}
PLAIN = Node("w1", {}, {}, [], "")
MARKED = Node("w1", {"rack": "a", "node-role.kubernetes.io/gpu": ""}, {"owner": "shop"}, [GPU], "")


def patched(live, wanted):
    """`merged` does what a JSON merge patch does."""
    return merged(live, patch(live, wanted))


def registered(fleet):
    return {node["name"]: node for node in fleet.plan().steps["register"]["cp1"]["nodes"]}


def test_ours_appear_and_disappear_and_those_of_others_stay():
    live = patched(THEIRS, MARKED)
    assert live["metadata"]["labels"] == {"zone": "z", **MARKED.labels}
    assert live["metadata"]["annotations"]["owner"] == "shop" and live["spec"]["taints"] == [CORDON, GPU]
    live = patched(live, PLAIN)
    del live["metadata"]["annotations"]["keelson.k8s/managed"]
    assert live == THEIRS


def test_a_node_that_is_right_gets_no_patch_whatever_the_order_of_its_taints():
    live = patched(THEIRS, MARKED)
    assert patch(live, MARKED) is None
    live["spec"]["taints"].reverse()
    assert patch(live, MARKED) is None


def test_a_changed_label_is_set_back_without_touching_the_taints():
    live = merged(patched(THEIRS, MARKED), {"metadata": {"labels": {"rack": "b"}}})
    assert patch(live, MARKED) == {"metadata": {"labels": {"rack": "a"}, "annotations": {}}, "spec": {}}


def test_a_taints_new_value_replaces_the_old():
    other = {**GPU, "value": "false"}
    assert patched(patched({}, MARKED), Node("w1", {}, {}, [other], ""))["spec"]["taints"] == [other]


def test_a_control_plane_host_is_tainted_unless_it_is_to_run_pods():
    fleet = Fleet("cp1", "cp2", "w1").set("cp2", kube_schedule_on_control_plane="yes")
    nodes = registered(fleet.add("cp3", "kube_control_plane", "kube_node"))
    assert nodes["cp1"]["taints"] == [{"key": ROLE, "effect": "NoSchedule"}]
    assert "node.kubernetes.io/exclude-from-external-load-balancers" in nodes["cp1"]["labels"]
    for name in ("cp2", "cp3"):
        assert (nodes[name]["labels"], nodes[name]["taints"]) == ({ROLE: ""}, [])
    assert (nodes["w1"]["labels"], nodes["w1"]["taints"]) == ({}, [])


def test_a_taint_that_is_given_twice_is_set_once():
    assert len(registered(Fleet("cp1", node_taints=[f"{ROLE}:NoSchedule"]))["cp1"]["taints"]) == 1


def test_a_host_is_blank_only_without_a_kubelet():
    fleet = running("cp1", "w1", "w2").wipe("w1").finds("w2", enrolled=False)
    assert fleet.plan().steps["register"]["cp1"]["blank"] == ["w1"]


def test_a_node_is_born_as_its_kubelet_would_have_made_it_and_a_first_taint_never_comes_back():
    flags = {"cloud-provider": "external", "node-labels": "pool=a, disk=ssd", "provider-id": "cloud://1"}
    fleet = Fleet("cp1", "w1").set("w1", kubelet_extra_args=flags, node_labels={"pool": "b"})
    wanted = Node(**registered(fleet.set("w1", kubelet_config_extra_args={"registerWithTaints": [GPU]}))["w1"])
    born = patched({}, wanted)
    assert born["metadata"]["labels"].items() >= {"pool": "b", "disk": "ssd", CLOUD: "true"}.items()
    assert [taint["key"] for taint in born["spec"]["taints"]] == ["gpu", UNINITIALIZED]
    assert born["spec"]["providerID"] == "cloud://1" and patch(born, wanted) is None
    assert patch({**born, "spec": {"providerID": "cloud://other"}}, wanted) is None
    assert not registered(fleet)["cp1"]["first_taints"]


def test_the_flag_of_first_taints_outranks_the_field_and_a_bad_one_is_refused():
    fleet = Fleet("cp1", kubelet_config_extra_args={"registerWithTaints": [GPU], "providerID": "cloud://1"})
    node = registered(fleet.set("cp1", kubelet_extra_args={"register-with-taints": "new=yes:NoExecute"}))["cp1"]
    assert [taint["key"] for taint in node["first_taints"]] == ["new"] and node["provider_id"] == "cloud://1"
    refusal = fleet.set("cp1", kubelet_extra_args={"register-with-taints": "new:Never"}).refusal()
    assert 'cp1: kubelet_extra_args has register-with-taints: ["new:Never"]' in refusal
