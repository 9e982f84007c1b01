"""The smoke test against a real API server whose one Node runs nothing. tests/cluster has it on real nodes."""

from ansible_collections.keelson.k8s.plugins.module_utils.host.changes import Changes
from ansible_collections.keelson.k8s.plugins.module_utils.smoke import objects, runner
from ansible_collections.keelson.k8s.plugins.module_utils.smoke.objects import SmokeTest


def order(api, *nodes):
    # The timeout also bounds the wait for the controller to make the namespace's service account.
    return SmokeTest(api.url, "kubectl", 15, "busybox", "cluster.local", list(nodes), ["metrics"])


def phases(api):
    found = api.items(f"{runner.NAMESPACES}?labelSelector={objects.LABEL}={objects.NAME}")
    return {each["metadata"]["name"]: each["status"]["phase"] for each in found}


def test_it_says_what_failed_and_what_it_could_not_try_and_cleans_up(api):
    ready = {"conditions": [{"type": "Ready", "status": "True"}]}
    api.call("POST", "/api/v1/nodes", {"metadata": {"name": "idle"}, "status": ready})
    try:
        result = runner.run(order(api, "idle", "absent"), Changes(check=False))
    finally:
        api.call("DELETE", "/api/v1/nodes/idle")
    assert result["error"] == "These checks failed: nodes, pods."
    nodes, pods, *others, removal = result["lines"]
    assert nodes == "FAILED  nodes: absent is not a Node"
    # So the namespace's Pod Security Standard has admitted them.
    assert "on idle: Pending; on idle: Pending" in pods
    assert len(others) == 6 and all(line.startswith("not run") for line in others)
    assert removal.startswith("ok      clean-up") and not phases(api)


def test_a_namespace_of_another_run_goes_only_once_that_run_must_be_over(api):
    name = api.call("POST", runner.NAMESPACES, objects.namespace())["metadata"]["name"]
    runner._sweep(api, objects.lifetime(order(api)))
    assert phases(api) == {name: "Active"}
    runner._sweep(api, lifetime=0)
    assert phases(api).get(name) != "Active"
