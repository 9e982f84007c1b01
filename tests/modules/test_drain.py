"""Draining against a real API server. No kubelet runs, so a pod ends at once or, with a finalizer, never."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.module_utils.host.changes import Changes
from ansible_collections.keelson.k8s.plugins.module_utils.kube import drains
from tests.cluster.site import eventually

PODS = "/api/v1/namespaces/default/pods"
BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
NODE = "/api/v1/nodes/drained"
READY = {"conditions": [{"type": "Ready", "status": "True"}]}


class Scene:
    def __init__(self, api):
        self.api = api

    def pod(self, name, node="drained", phase="Running", **metadata):
        spec = {"nodeName": node, "terminationGracePeriodSeconds": 0, "containers": [{"name": "c", "image": "c"}]}
        self.api.call("POST", PODS, {"metadata": {"name": name, "labels": {"drain": name}, **metadata}, "spec": spec})
        self.api.call("PATCH", f"{PODS}/{name}/status", {"status": {"phase": phase, **READY}})

    def budget(self, pod, allowed):
        spec = {"minAvailable": 1, "selector": {"matchLabels": {"drain": pod}}}
        self.api.call("POST", BUDGETS, {"metadata": {"name": "careful"}, "spec": spec})
        status = {"observedGeneration": 1, "desiredHealthy": 1, "currentHealthy": 1 + allowed, "expectedPods": 2}
        self.api.call("PATCH", f"{BUDGETS}/careful/status", {"status": {**status, "disruptionsAllowed": allowed}})

    def report(self, ready):
        self.api.call("PATCH", f"{NODE}/status", {"status": {"conditions": [{"type": "Ready", "status": ready}]}})

    def drain(self, purpose="upgrade", check=False, timeout=30, dead=False):
        changes = Changes(check)
        self.cautions = drains.drain(self.api, "drained", purpose, timeout, changes, dead)
        return changes.done

    def uncordon(self, purpose="upgrade"):
        return drains.uncordon(self.api, "drained", purpose, Changes(False))

    @property
    def pods(self):
        return {pod["metadata"]["name"] for pod in self.api.items(f"{PODS}?labelSelector=drain")}

    @property
    def cordon(self):
        return drains.cordon_of(self.api.get(NODE))


@pytest.fixture
def scene(api):
    # With a label, as every real Node has: who sets a field is not tracked for an object that was born empty.
    api.call("POST", "/api/v1/nodes", {"metadata": {"name": "drained", "labels": {"a": "b"}}, "status": READY})
    yield (made := Scene(api))
    for name in made.pods:
        api.call("PATCH", f"{PODS}/{name}", {"metadata": {"finalizers": None}})
        api.call("DELETE", f"{PODS}/{name}")
    for path in (f"{BUDGETS}/careful", NODE):
        api.call("DELETE", path)


def test_it_evicts_only_what_can_live_elsewhere_and_check_mode_predicts_that(scene):
    # Of a group that the garbage collector does not know, so that it leaves the pod alone.
    daemons = {"apiVersion": "example.test/v1", "kind": "DaemonSet", "name": "d", "uid": "1", "controller": True}
    scene.pod("web")
    scene.budget("web", allowed=1)
    scene.pod("daemon", ownerReferences=[daemons])
    scene.pod("static", annotations={"kubernetes.io/config.mirror": "x"})
    scene.pod("done", phase="Succeeded")
    scene.pod("neighbour", node="another")
    predicted = scene.drain(check=True)
    assert "web" in scene.pods and not scene.cordon
    assert scene.drain() == predicted == ["cordon drained", "evict Pod default/web"]
    assert scene.cautions == ["Pod default/web has no controller, so nothing makes it again."]
    assert scene.pods == {"daemon", "static", "done", "neighbour"} and scene.cordon == "upgrade"
    assert scene.drain() == []
    assert not scene.uncordon("maintenance")
    assert scene.uncordon() and not scene.uncordon()
    assert not scene.cordon and drains.CORDONED_FOR not in scene.api.get(NODE)["metadata"].get("annotations", {})


def test_a_blocked_drain_names_pod_and_budget_and_undoes_its_cordon(scene):
    scene.pod("web")
    scene.budget("web", allowed=0)
    named = "Pod default/web cannot be evicted: The disruption budget careful needs 1 healthy pods"
    scene.drain(check=True)
    assert named in scene.cautions[-1]
    with pytest.raises(Failure, match=f"(?s){named}.*schedulable again"):
        scene.drain(timeout=0)
    assert scene.pods == {"web"} and not scene.cordon


def test_the_operators_cordon_stays_even_beside_an_old_annotation_of_ours(scene, apiserver):
    scene.drain()
    apiserver.kubectl.run("uncordon", "drained")
    apiserver.kubectl.run("cordon", "drained")
    scene.pod("web")
    assert scene.drain() == ["evict Pod default/web"]
    assert not scene.uncordon() and scene.cordon == "operator"


def test_a_pod_that_never_ends_is_named_unless_the_host_is_dead(scene):
    scene.pod("stuck", finalizers=["example.test/forever"])
    scene.api.call("DELETE", f"{PODS}/stuck")
    with pytest.raises(Failure, match="Pod default/stuck has not ended yet"):
        scene.drain(timeout=0)
    assert scene.drain("removal", dead=True) == ["cordon drained"]


def test_a_budget_holds_for_a_dead_host_only_while_its_node_is_ready(scene):
    scene.pod("web")
    scene.budget("web", allowed=0)
    with pytest.raises(Failure, match="budget careful"):
        scene.drain("removal", timeout=0, dead=True)
    scene.report("Unknown")
    scene.drain("removal", dead=True)
    assert not scene.pods


@pytest.mark.parametrize("dead", [False, True])
def test_a_removal_ends_once_kubernetes_notices_that_the_host_has_died(scene, dead):
    scene.pod("web")
    scene.budget("web", allowed=0)
    scene.pod("stuck", finalizers=["example.test/forever"])
    with ThreadPoolExecutor() as pool:
        removal = pool.submit(scene.drain, "removal", dead=dead)
        eventually("the eviction", lambda: "deletionTimestamp" in scene.api.get(f"{PODS}/stuck")["metadata"])
        scene.report("Unknown")
        removal.result()
    assert scene.pods == {"stuck"} and scene.cordon == "removal"


@pytest.mark.parametrize(("purpose", "ready"), [("upgrade", "Unknown"), ("removal", "False")])
def test_a_budget_still_holds_if_the_node_is_to_come_back_or_its_kubelet_reports(scene, purpose, ready):
    scene.pod("web")
    scene.budget("web", allowed=0)
    scene.report(ready)
    with pytest.raises(Failure, match="budget careful"):
        scene.drain(purpose, timeout=0)


def test_a_node_that_does_not_exist_needs_nothing(scene):
    scene.api.call("DELETE", NODE)
    assert scene.drain() == [] and not scene.uncordon()
