"""The smoke test's order, and the objects that follow from it. Its pods meet the Pod Security Standard `restricted`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

METRICS, LOAD_BALANCER, VOLUME = "metrics", "load balancer", "volume"


@dataclass(frozen=True)
class SmokeTest:
    url: str
    kubectl: str
    timeout: float
    image: str
    domain: str
    nodes: list[str]
    # Which of the three checks above the add-ons call for.
    extras: list[str]


Object = dict[str, Any]
LABEL = "app.kubernetes.io/name"
NAME = "keelson-smoke"
PORT = 8080
STORAGE_CLASS = "local-path"
NOBODY = 65534
# The page spans many packets, so that a wrong MTU shows. Its last line is the pod's name.
SERVE = f'(seq 5000; hostname) > /www/index.html && echo "$(hostname) serves" && exec httpd -f -p {PORT} -h /www'


def namespace() -> Object:
    labels = {LABEL: NAME, "pod-security.kubernetes.io/enforce": "restricted"}
    return {"metadata": {"generateName": f"{NAME}-", "labels": labels}}


def pod(order: SmokeTest, name: str, node: str, claim: str = "") -> Object:
    container = {
        "name": "web",
        "image": order.image,
        "command": ["sh", "-c", SERVE],
        "volumeMounts": [{"name": "www", "mountPath": "/www"}],
        "resources": {"requests": {"cpu": "1m", "memory": "8Mi"}, "limits": {"memory": "64Mi"}},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    # Not nodeName, which would leave the scheduler untried and a claim unbound.
    there = {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]}
    volume = {"persistentVolumeClaim": {"claimName": claim}} if claim else {"emptyDir": {}}
    user = {"runAsNonRoot": True, "runAsUser": NOBODY, "fsGroup": NOBODY}
    spec = {
        "containers": [container],
        "volumes": [{"name": "www", **volume}],
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": there}},
        "tolerations": [{"operator": "Exists"}],
        "securityContext": {**user, "seccompProfile": {"type": "RuntimeDefault"}},
        "automountServiceAccountToken": False,
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 1,
        "activeDeadlineSeconds": lifetime(order),
    }
    return {"metadata": {"name": name, "labels": {"role": "volume" if claim else "web"}}, "spec": spec}


def lifetime(order: SmokeTest) -> int:
    """Seconds after which no run can still need what it made."""
    return int(order.timeout) * 4 + 600


def service(name: str, kind: str) -> Object:
    return {"metadata": {"name": name}, "spec": {"type": kind, "selector": {"role": "web"}, "ports": [{"port": PORT}]}}


def claim(name: str) -> Object:
    size = {"requests": {"storage": "1Mi"}}
    spec = {"storageClassName": STORAGE_CLASS, "accessModes": ["ReadWriteOnce"], "resources": size}
    return {"metadata": {"name": name}, "spec": spec}
