"""The settings with which our containerd, CoreDNS and kube-proxy will do as the foreign ones do."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any

from ...module_utils.adoption.findings import Findings
from ..addons.kube_proxy import fields
from ..components import registries
from ..components.containerd import CRI, IMAGES
from .differences import Path, leaves

RUNTIME = "io.containerd.cri.v1.runtime"
# Version 3 has split the table of CRI in three. What is not named here went to the runtime's.
OF_IMAGES = (
    *("registry", "image_decryption", "max_concurrent_downloads", "image_pull_progress_timeout", "snapshotter"),
    *("image_pull_with_sync_fs", "stats_collect_period", "disable_snapshot_annotations", "discard_unpacked_layers"),
)
OF_THE_SERVER = (
    *("disable_tcp_service", "stream_server_address", "stream_server_port", "stream_idle_timeout"),
    *("enable_tls_streaming", "x509_key_pair_streaming"),
)
# By their last name, the keys that ours sets for itself, and the values that come to the same.
OURS = {
    **dict.fromkeys(("version", "imports", "required_plugins", "SystemdCgroup", "bin_dirs"), ".*"),
    **dict.fromkeys(("sandbox_image", "sandbox"), r"(registry\.k8s\.io|k8s\.gcr\.io)/pause:.*"),
    "BinaryName": "(.*/)?runc",
    "bin_dir": "/opt/cni/bin/?",
    "config_path": f"{registries.DIRECTORY}/?",
}
# These name a file that a new host would lack, or have left containerd 2.
NOT_CARRIED = ("base_runtime_spec", "conf_template", "bin_dir", "config_path", "mirrors", "tls")
# In a KubeProxyConfiguration, these have a default other than zero.
ZERO_COUNTS = (
    *("maxPerCore", "min", "tcpEstablishedTimeout", "tcpCloseWaitTimeout"),
    *("localhostNodePorts", "masqueradeBit", "oomScoreAdj"),
)
OF_KUBE_PROXY = ("apiVersion", "kind", "mode", "clusterCIDR", "hostnameOverride", "kubeconfig", "winkernel")
# Our Corefile has each of these, or does without.
USUAL_PLUGINS = (
    "errors",
    "health",
    "ready",
    "kubernetes",
    "prometheus",
    "forward",
    "cache",
    "loop",
    "reload",
    "loadbalance",
)


def of_containerd(found: Findings) -> tuple[dict[Path, Any], list[str]]:
    """The keys that are not at their defaults, as version 3 has them. Then those that are not carried over."""
    own, usual = (leaves(tomllib.loads(text)) for text in found.containerd or ("", ""))
    carried, lost = {}, []
    for path, value in own.items():
        is_unset = value in (usual.get(path), "", []) or (path not in usual and not value)
        if is_unset or re.fullmatch(OURS.get(path[-1], "(?!)"), str(value)):
            continue
        if not set(path).isdisjoint(NOT_CARRIED):
            lost.append(".".join(path))
        else:
            carried[_in_version_3(path) if own.get(("version",), 1) < 3 else path] = value
    return carried, lost


def _in_version_3(path: Path) -> Path:
    if path[:2] != ("plugins", CRI) or path[2] in OF_THE_SERVER:
        return path
    if path[2] == "sandbox_image":
        return ("plugins", IMAGES, "pinned_images", "sandbox")
    inner = path[3:] if path[2] == "containerd" and path[3] in OF_IMAGES else path[2:]
    inner = tuple({"sandbox_mode": "sandboxer"}.get(name, name) for name in inner)
    return ("plugins", IMAGES if inner[0] in OF_IMAGES else RUNTIME, *inner)


def of_kube_proxy(config: Mapping[str, Any]) -> dict[str, Any]:
    unknown = set(fields.unknown(config))
    kept = {
        path: value
        for path, value in _every_leaf(config)
        if set(path).isdisjoint(OF_KUBE_PROXY)
        and unknown.isdisjoint((path[0], ".".join(path[:2])))
        and (path, value) != (("bindAddress",), "0.0.0.0")
        and (value not in (0, "", "0s", "0", []) or path[-1] in ZERO_COUNTS)
    }
    extra = {"kube_proxy_config_extra_args": nested(kept)} if kept else {}
    return {"kube_proxy_mode": config.get("mode") or "iptables", **extra}


def _every_leaf(table: Mapping[str, Any], above: Path = ()) -> Iterator[tuple[Path, Any]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _every_leaf(value, (*above, name))
        elif value is not None:
            yield (*above, name), value


def of_corefile(text: str) -> tuple[dict[str, Any], list[str]]:
    """The settings, and what they do not carry over."""
    settings: dict[str, Any] = {}
    lost = []
    for head, body in _blocks(re.sub(r"(?m)(^|\s)#.*$", "", text).splitlines()):
        zones = [re.sub(r"^dns://|\.?(:53)?$", "", word) for word in head.split()]
        for line, inner in _blocks(body):
            name, *words = line.split()
            servers = words[1:] if name == "forward" and words[:1] == ["."] else []
            if servers and all(re.fullmatch(r"[\d.]+(:\d+)?", each) for each in servers):
                if zones == [""]:
                    settings["upstream_dns_servers"] = servers
                else:
                    settings.setdefault("coredns_stub_zones", {}).update(dict.fromkeys(zones, servers))
            elif name == "forward" and servers != ["/etc/resolv.conf"]:
                lost.append(f"{head}: {line}")
            elif name not in USUAL_PLUGINS and zones == [""] and name != "import":
                whole = [f"{line} {{", *(f"    {each}" for each in inner), "}"] if inner else [line]
                settings.setdefault("coredns_extra_config", []).extend(whole)
            elif name not in USUAL_PLUGINS:
                lost.append(f"{head}: {line}")
        lost += [] if body else [head]
    return settings, lost


def _blocks(lines: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Each line at the top, with those between its braces."""
    head, body, depth = "", [], 0
    for line in filter(None, map(str.strip, lines)):
        if depth:
            body.append(line)
        else:
            head, body = line.removesuffix("{").strip(), []
        depth += line.endswith("{") - (line == "}")
        if not depth:
            yield head, body[:-1]


def nested(flat: Mapping[Path, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for path, value in flat.items():
        branch = tree
        for name in path[:-1]:
            branch = branch.setdefault(name, {})
        branch[path[-1]] = value
    return tree
