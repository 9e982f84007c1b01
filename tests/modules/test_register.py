"""Nodes of wiped hosts, against a real API server."""

from ansible_collections.keelson.k8s.plugins.module_utils.apply.objects import condition
from ansible_collections.keelson.k8s.plugins.module_utils.host.changes import Changes
from ansible_collections.keelson.k8s.plugins.module_utils.kube import nodes


def test_only_a_blank_hosts_node_loses_its_readiness_and_addresses_and_not_in_a_preview(api):
    names = ("wiped", "alive")
    wanted = [nodes.Node(name, {}, {}, [], []) for name in names]
    status = {
        "conditions": [{"type": "Ready", "status": "True"}],
        "addresses": [{"type": "InternalIP", "address": "192.0.2.1"}],
    }

    def registered(check):
        changes = Changes(check)
        nodes.register(api, wanted, ["wiped"], changes)
        found = [condition(api.get(f"{nodes.NODES}/{name}"), "Ready")["status"] for name in names]
        return found, "note that no kubelet runs for Node wiped" in changes.done

    try:
        for name in names:
            api.call("POST", nodes.NODES, {"metadata": {"name": name}, "status": status})
        assert registered(check=True) == (["True", "True"], True)
        assert registered(check=False) == (["False", "True"], True)
        assert registered(check=False) == (["False", "True"], False)
        assert [nodes.ranges(api)[name]["address"] for name in names] == ["", "192.0.2.1"]
    finally:
        for name in names:
            api.call("DELETE", f"{nodes.NODES}/{name}")


def test_what_comes_too_late_for_a_node_is_said(api, name):
    def registered(labels, provider_id=""):
        taint = {"key": nodes.UNINITIALIZED, "effect": "NoSchedule"}
        wanted = nodes.Node(name, labels, {}, [], [], [taint] * bool(labels), provider_id)
        return " ".join(nodes.register(api, [wanted], [], Changes(False)))

    try:
        assert not registered({})
        assert f"kubectl taint node {name} {nodes.UNINITIALIZED}" in registered({nodes.CLOUD: "true"})
        assert not registered({nodes.CLOUD: "true"}, "cloud://1")
        assert "keeps the provider ID cloud://1" in registered({nodes.CLOUD: "true"}, "cloud://2")
        assert not nodes.is_uninitialized(api.get(f"{nodes.NODES}/{name}"))
    finally:
        api.call("DELETE", f"{nodes.NODES}/{name}")
