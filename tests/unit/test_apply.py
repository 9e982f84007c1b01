from unittest.mock import Mock

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.apply import edits
from ansible_collections.keelson.k8s.plugins.module_utils.apply.kubectl import Refused, WebhookDown, classify
from ansible_collections.keelson.k8s.plugins.module_utils.apply.objects import dig, reference
from ansible_collections.keelson.k8s.plugins.module_utils.apply.readiness import evidence, obstacle
from ansible_collections.keelson.k8s.plugins.module_utils.waiting import NotYet

HOOK = 'Error from server (InternalError): Internal error occurred: failed calling webhook "a": connection refused'


@pytest.mark.parametrize(
    ("stderr", "verdict"),
    [
        ("The connection to the server 127.0.0.1:6443 was refused - did you specify the right host or port?", NotYet),
        ("E0101 00:00:00.0 1 memcache.go:265] noise\nError from server: etcdserver: leader changed", NotYet),
        (HOOK, WebhookDown),
        (f"{HOOK}\nError from server (Forbidden): no", Refused),
        ("error: You must be logged in to the server (Unauthorized)", Refused),
        ("Unable to connect to the server: tls: failed to verify certificate: x509: unknown authority", Refused),
        ("", Refused),
    ],
)
def test_only_passing_errors_are_tried_again(stderr, verdict):
    assert type(classify(stderr)) is verdict


@pytest.mark.parametrize(
    ("kind", "spec", "status", "lacks"),
    [
        ("Deployment", {}, {"replicas": 2, "updatedReplicas": 2, "availableReplicas": 2}, None),
        ("Deployment", {}, {"observedGeneration": 1}, "its controller has not seen the change"),
        ("Deployment", {}, {"replicas": 3, "updatedReplicas": 2, "availableReplicas": 2}, "old pods still running: 1"),
        ("DaemonSet", {}, {"desiredNumberScheduled": 3, "numberAvailable": 3}, "0 of 3 pods are up to date"),
        (
            "DaemonSet",
            {"updateStrategy": {"type": "OnDelete"}},
            {"desiredNumberScheduled": 3, "numberAvailable": 3},
            None,
        ),
        ("StatefulSet", {}, {"updatedReplicas": 2, "availableReplicas": 1}, "1 of 2 pods are available"),
        ("StatefulSet", {"updateStrategy": {"rollingUpdate": {"partition": 2}}}, {"availableReplicas": 2}, None),
    ],
)
def test_rollouts(kind, spec, status, lacks):
    item = {"apiVersion": "apps/v1", "kind": kind, "metadata": {"generation": 2}, "spec": {"replicas": 2, **spec}}
    assert obstacle({**item, "status": {"observedGeneration": 2, **status}}) == lacks


@pytest.mark.parametrize(
    "pod",
    [
        {"volumes": [{"secret": {"secretName": "s"}}]},
        {"volumes": [{"projected": {"sources": [{"secret": {"name": "s"}}]}}]},
        {"initContainers": [{"envFrom": [{"secretRef": {"name": "s"}}]}]},
        {"containers": [{"env": [{"valueFrom": {"secretKeyRef": {"name": "s", "key": "a"}}}]}]},
    ],
)
def test_the_digest_follows_configuration_in_the_same_namespace(pod):
    def digest(namespace, value):
        workload = {**reference("apps/v1", "DaemonSet", "here", "d"), "spec": {"template": {"spec": pod}}}
        edits.stamp_configuration([workload, {**reference("v1", "Secret", namespace, "s"), "data": {"a": value}}])
        return dig(workload, "spec", "template", "metadata", "annotations", edits.DIGEST)

    assert digest("here", "MQ==") == digest("here", "MQ==") != digest("here", "Mg==")
    assert digest("elsewhere", "MQ==") is None


def test_evidence_has_the_log_of_the_container_that_is_not_ready():
    crashing = {
        "name": "app",
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"exitCode": 1}},
    }
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"namespace": "n", "name": "p", "uid": "1", "creationTimestamp": "2026-01-01T00:00:00Z"},
        "status": {"containerStatuses": [{"name": "fine", "ready": True}, crashing]},
    }
    kubectl = Mock(query=Mock(side_effect=[[pod], []]), run=Mock(return_value="no such file\n"))
    workload = {**reference("apps/v1", "Deployment", "n", "d"), "spec": {"selector": {"matchLabels": {"a": "b"}}}}
    assert evidence(kubectl, [workload]) == ["Pod n/p:", "  container app: CrashLoopBackOff", "  log app: no such file"]
