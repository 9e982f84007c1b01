"""The cluster, as the holder of kubeadm's admin.conf sees it."""

from __future__ import annotations

import base64
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .. import layout
from ..apply.objects import Object, dig
from ..errors import Failure
from ..kube import nodes
from ..kube.api import Api
from ..kube.notes import CONFIG_MAPS
from . import admission

APPS = "/apis/apps/v1/namespaces/kube-system"
# By name, the ConfigMaps that are read.
SHOWN = {"kubeadm-config": "ClusterConfiguration", "kube-proxy": "config.conf", "coredns": "Corefile"}
# Groups of the controllers that replace hosts or their programs.
OWNERS = ("cluster.x-k8s.io/", "k8sd.io/", "kops.k8s.io/", "karpenter.sh/")


@contextmanager
def bundled(*texts: bytes) -> Iterator[str]:
    """A certificate and its key, as `https.request` takes them, in memory."""
    with tempfile.NamedTemporaryFile(dir="/run", suffix=".pem", buffering=0) as file:
        file.write(b"\n".join(texts))
        yield file.name


@contextmanager
def as_admin(url: str, ca: str = layout.CA, kubeconfig: str | Path = layout.ADMIN_KUBECONFIG) -> Iterator[Api]:
    """Hosts have no parser for YAML."""
    text = Path(kubeconfig).read_text(errors="replace") if Path(kubeconfig).exists() else ""
    halves = re.findall(r'client-(?:certificate|key)-data"?:\s*"?([A-Za-z0-9+/=]+)', text)
    if len(halves) != 2:
        raise Failure(f"{kubeconfig} holds no certificate with its key. Run kubeadm init phase kubeconfig admin.")
    with bundled(*map(base64.b64decode, halves)) as client:
        yield Api(url, ca, client)


def read(api: Api) -> dict[str, Any]:
    live = {node["metadata"]["name"]: node for node in api.items(nodes.NODES)}
    pods: dict[str, list[Object]] = {}
    for pod in api.items("/api/v1/pods?resourceVersion=0&fieldSelector=status.phase=Running"):
        pods.setdefault(pod["spec"]["nodeName"], []).append(pod)
    services = api.items("/api/v1/namespaces/kube-system/services?labelSelector=k8s-app=kube-dns")
    calico = api.get(f"{CONFIG_MAPS}/calico-config").get("data", {})
    return {
        "nodes": {
            name: {**summary, **_of_node(live[name], pods.get(name, []))}
            for name, summary in nodes.ranges(api).items()
            if name in live
        },
        **{name: dig(api.get(f"{CONFIG_MAPS}/{name}"), "data", key) or "" for name, key in SHOWN.items()},
        "dns": {each["metadata"]["name"]: each["spec"]["clusterIP"] for each in services},
        "workloads": sorted(
            each["metadata"]["name"] for kind in ("daemonsets", "deployments") for each in api.items(f"{APPS}/{kind}")
        ),
        "has_calico_in_etcd": bool(calico.get("etcd_endpoints")),
    }


def _of_node(node: Object, pods: list[Object]) -> dict[str, Any]:
    marks = (*node["metadata"].get("labels", ()), *node["metadata"].get("annotations", ()))
    return {
        "is_tainted": any(taint["key"] == nodes.CONTROL_PLANE for taint in node["spec"].get("taints", ())),
        "owner": next((owner.rstrip("/") for owner in OWNERS for mark in marks if mark.startswith(owner)), ""),
        "misfits": list(admission.misfits(node, pods)),
    }
