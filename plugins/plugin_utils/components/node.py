"""The kubelet, and the balancer through which it reaches every API server."""

from __future__ import annotations

import json
from typing import Any, TypeVar

from ...module_utils import layout
from ...module_utils.host.part import Directory, File, Part, Probe, Service
from ...module_utils.kube.nodes import CLOUD, CONTROL_PLANE, UNINITIALIZED, Node
from ...module_utils.pki import kubeconfig, rings
from ..cluster.spec import Cluster, Host
from ..problems import Problems
from ..settings import kinds
from ..settings.parser import merged
from . import formats, kubelet_filter
from .containerd import SOCKET

T = TypeVar("T")
BALANCER = "keelson-balancer"
BALANCER_CONFIG = f"{layout.CONFIG}/balancer.cfg"
HAPROXY_PROGRAM = "/usr/sbin/haproxy"
KUBELET_CONFIG = "/var/lib/kubelet/config.yaml"
STATIC_PODS = f"{layout.KUBERNETES}/manifests"

# Watches idle for long, so a dead server is noticed by keepalives and not by the timeouts.
# 401 passes the check for the sake of an API server without anonymous access.
# The check verifies no certificate, as HAProxy cannot trust an intermediate CA alone. Every client does, end to end.
HAPROXY = """\
global
    maxconn 4000
    nbthread 1
    log stdout format short daemon notice

listen kube-apiserver
    bind 127.0.0.1:{port}
    mode tcp
    log global
    balance leastconn
    retries 3
    option redispatch 1
    option srvtcpka
    srvtcpka-idle 5s
    srvtcpka-intvl 2s
    timeout connect 2s
    timeout check 5s
    timeout client 4h
    timeout server 4h
    option httpchk GET /readyz
    http-check expect status 200,401
    default-server check check-ssl verify none inter 1s downinter 500ms rise 1 fall 2 tcp-ut 10s
"""


def balancer(cluster: Cluster, host: Host) -> Part:
    port, api_port = host.settings.kube_apiserver_local_port, host.settings.kube_apiserver_port
    endpoint = (host.settings.kubelet_apiserver_endpoint or "").removeprefix("https://")
    servers = f"    option allbackups\n    server endpoint {endpoint} init-addr libc,none\n" if endpoint else ""
    for each in cluster.control_plane:
        servers += f"    server {each.address} {each.address}:{api_port}{' backup' if endpoint else ''}\n"
    if (second := host.settings.kube_apiserver_worker_port) and not host.is_control_plane:
        servers += f"    bind 127.0.0.1:{second}\n"
    # SELinux would confine HAProxy to the ports of the web. Started by another program, it is a service like any.
    program = ["/usr/bin/env", HAPROXY_PROGRAM] if "selinux" in host.seen.beside else [HAPROXY_PROGRAM]
    watch = formats.watching(BALANCER, BALANCER_CONFIG)
    service = Service(f"{BALANCER}.service", watch, Probe(f"tcp://127.0.0.1:{port}"), [port], gentle=True)
    body: formats.Section = {
        "User": BALANCER,
        "Type": "notify",
        "ExecStart": formats.command(*program, "-Ws", "-f", BALANCER_CONFIG),
        # The old worker keeps its connections until they end.
        "ExecReload": [
            formats.command(*program, "-c", "-q", "-f", BALANCER_CONFIG),
            "/bin/sh -c 'kill -USR2 $MAINPID'",
            f"+{formats.noting(service)}",
        ],
        "KillMode": "mixed",
        "SuccessExitStatus": "143",
        "LimitNOFILE": "16384",
        "OOMScoreAdjust": "-997",
        **formats.UNPRIVILEGED,
    }
    return Part(
        "balancer",
        files=[
            formats.file(BALANCER_CONFIG, formats.NOTICE + HAPROXY.format(port=port) + servers),
            formats.service_file(service, "Balancer in front of the Kubernetes API servers", body),
        ],
        service=service,
    )


def kubelet(cluster: Cluster, host: Host) -> Part:
    config = kubelet_config(cluster, host)
    health = Probe(f"http://127.0.0.1:{config['healthzPort']}/healthz") if config.get("healthzPort") else None
    ports = [config[name] for name in ("port", "healthzPort") if config.get(name)]
    # Pods on the host network follow the kubelet: kube-proxy's metrics and health, and flannel's health.
    ports += [] if host.values.get("kube_proxy_remove") else [10249, 10256]
    ports += [8081] if host.settings.kube_network_plugin == "flannel" else []
    service = Service("kubelet.service", formats.watching("kubelet", KUBELET_CONFIG, layout.CA), health, ports)
    flags = {
        "bootstrap-kubeconfig": layout.BOOTSTRAP_KUBECONFIG,
        "config": KUBELET_CONFIG,
        "hostname-override": host.node_name,
        "kubeconfig": layout.KUBELET_KUBECONFIG,
        "node-ip": host.node_addresses,
    }
    argv = formats.arguments(flags, host.settings.kubelet_extra_args)
    body = {"ExecStart": formats.command(cluster.binary("kubernetes", "kubelet"), *argv)}
    body.update(kubelet_filter.directives(cluster, host))
    if rings.SERVICE_ACCOUNT in cluster.record.retired and cluster.rings:
        # A kubelet that restarts gives its pods new tokens, so it has to when another key signs them.
        body["Environment"] = f"KEELSON_TOKEN_SIGNER={cluster.rings[rings.SERVICE_ACCOUNT][0].mark}"
    needs = f"network-online.target containerd.service {BALANCER}.service"
    pods = [
        formats.file(f"{STATIC_PODS}/{name}.json", formats.as_yaml(pod), 0o600, secret=True)
        for name, pod in sorted(host.settings.kubelet_static_pods.items())
    ]
    second_address = {"address6": host.address6} if host.address6 else {}
    return Part(
        "kubelet",
        downloads=[cluster.download("kubelet", host)],
        directories=[Directory(STATIC_PODS)],
        files=[
            formats.file(KUBELET_CONFIG, formats.as_yaml(config), 0o600),
            formats.service_file(service, "kubelet", body, {"After": needs, "Wants": needs}),
            *pods,
        ],
        service=service,
        facts={"node_name": host.node_name, "address": host.address, **second_address},
    )


def kubelet_config(cluster: Cluster, host: Host) -> dict[str, Any]:
    settings = host.settings
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {
            "anonymous": {"enabled": False},
            "webhook": {"enabled": True},
            "x509": {"clientCAFile": layout.CA},
        },
        "authorization": {"mode": "Webhook"},
        "cgroupDriver": "systemd",
        "clusterDNS": [cluster.dns_address],
        "clusterDomain": settings.dns_domain,
        "containerRuntimeEndpoint": SOCKET,
        "enableDebugFlagsHandler": False,
        "enableProfilingHandler": False,
        "failSwapOn": settings.host_swap != "keep",
        "featureGates": {**settings.kube_feature_gates, **settings.kubelet_feature_gates},
        "healthzPort": 10248,
        "maxPods": settings.kubelet_max_pods,
        "port": 10250,
        "resolvConf": host.seen.resolv_conf if host.observation else "",
        "rotateCertificates": True,
        "serverTLSBootstrap": True,
        "staticPodPath": STATIC_PODS,
        "tlsCipherSuites": formats.CIPHERS,
        "tlsMinVersion": "VersionTLS12",
    }
    return merged(config, settings.kubelet_config_extra_args)


def bootstrap_kubeconfig(cluster: Cluster, token: str) -> File:
    config = kubeconfig.of_node(cluster.balancer_url, {"token": token})
    return formats.file(layout.BOOTSTRAP_KUBECONFIG, formats.as_yaml(config), 0o600, secret=True)


def node_object(host: Host, pod_ranges: list[str], annotations: dict[str, str]) -> Node:
    labels = {CONTROL_PLANE: ""} if host.is_control_plane else {}
    taints = []
    if host.is_tainted:
        labels["node.kubernetes.io/exclude-from-external-load-balancers"] = ""
        taints.append({"key": CONTROL_PLANE, "effect": "NoSchedule"})
    unique = {(taint["key"], taint["effect"]): taint for taint in (*taints, *host.settings.node_taints)}
    own = _as_the_kubelet_would_register(host)
    return Node(
        host.node_name,
        {**own.labels, **labels, **host.settings.node_labels},
        {**annotations, **host.settings.node_annotations},
        list(unique.values()),
        pod_ranges,
        own.first_taints,
        own.provider_id,
    )


def check(cluster: Cluster, problems: Problems) -> None:
    for host in cluster.nodes:
        try:
            _as_the_kubelet_would_register(host)
        except ValueError as error:
            problems.refuse(str(error), host.name, setting=str(error).partition(" ")[0])


def _as_the_kubelet_would_register(host: Host) -> Node:
    """A kubelet that finds its Node made sets none of this. A flag takes the place of the configuration's field."""
    flags, config = host.settings.kubelet_extra_args, host.settings.kubelet_config_extra_args

    def parsed(setting: str, name: str, kind: kinds.Kind[T], value: Any) -> T:
        try:
            return kind.parse(value)
        except ValueError as remedy:
            raise ValueError(f"{setting} has {name}: {json.dumps(value)}. {remedy}") from None

    def words(flag: str) -> list[str]:
        return [word.strip() for value in flags.get(flag, ()) for word in value.split(",") if word.strip()]

    taints = kinds.list_of(kinds.taint)
    pairs = {name.strip(): value.strip() for name, _, value in (each.partition("=") for each in words("node-labels"))}
    labels = parsed("kubelet_extra_args", "node-labels", kinds.labels, pairs)
    first = parsed("kubelet_extra_args", "register-with-taints", taints, words("register-with-taints")) or parsed(
        "kubelet_config_extra_args", "registerWithTaints", taints, config.get("registerWithTaints") or []
    )
    if words("cloud-provider")[-1:] == ["external"]:
        labels[CLOUD] = "true"
        first.append({"key": UNINITIALIZED, "value": "true", "effect": "NoSchedule"})
    unique = {(taint["key"], taint["effect"]): taint for taint in first}
    provider_id = [config.get("providerID") or "", *flags.get("provider-id", ())][-1]
    return Node(host.node_name, labels, {}, [], [], list(unique.values()), str(provider_id))
