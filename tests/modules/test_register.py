"""Nodes of wiped hosts, and join tokens, against a real API server."""

from ansible_collections.keelson.k8s.plugins.module_utils.apply.objects import condition
from ansible_collections.keelson.k8s.plugins.module_utils.host.changes import Changes
from ansible_collections.keelson.k8s.plugins.module_utils.kube import access, nodes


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


def test_the_token_of_an_interrupted_run_is_deleted_and_no_other(api):
    def token_ids():
        names = (each["metadata"]["name"] for each in api.items(access.SECRETS))
        return {name.removeprefix("bootstrap-token-") for name in names} & {"formal", "lasted", "theirs"}

    secret = "0123456789abcdef"
    access.issue_token(api, "w1", f"formal.{secret}")
    for token_id, more in (("lasted", {}), ("theirs", {"description": "Joins w2", "auth-extra-groups": "system:x"})):
        name, body = access.token_secret(f"{token_id}.{secret}", more)
        api.store(f"{access.SECRETS}/{name}", body)
    try:
        access.revoke_leftovers(api, preview := Changes(True))
        assert preview.done == ["delete an earlier token for w1"] and "formal" in token_ids()
        access.revoke_leftovers(api, Changes(False))
        assert token_ids() == {"lasted", "theirs"}
    finally:
        for token_id in token_ids():
            access.revoke_token(api, token_id)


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
