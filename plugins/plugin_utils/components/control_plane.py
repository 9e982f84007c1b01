"""API server, controller manager and scheduler, and the programs that an operator needs beside them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...module_utils import layout
from ...module_utils.host.part import EXTERNAL, Directory, File, Part, Probe, Service, api_probe
from ...module_utils.kube.access import KUBELET_CLIENT
from ...module_utils.layout import CA, ETCD_CA, EXTRA, FRONT_PROXY_CA, PKI
from ..addons import registry
from ..cluster.spec import CONTROLLER_MANAGER_PORT, SCHEDULER_PORT, Cluster, Host
from . import api_policy, etcd, external_etcd, formats
from .pki import kubeconfig, leaf

APISERVER, CONTROLLER_MANAGER, SCHEDULER = COMPONENTS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
# The group that may read the operator's extra files.
READERS = "kube-control-plane"
# The controller manager takes a file with one certificate, and the CA's holds two during a rotation. The one that
# signs lies in the key's file or, if that has none, is the only one.
SIGNER = f"/run/{CONTROLLER_MANAGER}/signer.crt"
FIRST_CERTIFICATE = """sed -n '/-BEGIN CERT/,/-END CERT/{p;/-END CERT/q}' "$1" "$2" >"$3" """
# With the providers the other way round, Secrets are written as they are and the keys still read the older ones.
UNENCRYPTED = f"/run/{APISERVER}/encryption.yaml"
REVERSE_PROVIDERS = (
    "import json, sys; config = json.load(open(sys.argv[1])); config['resources'][0]['providers'].reverse(); "
    "json.dump(config, open(sys.argv[2], 'w'))"
)
UNIT_EXTRAS: dict[str, formats.Section] = {
    APISERVER: {"LogsDirectory": "kubernetes", "LogsDirectoryMode": "0750"},
    CONTROLLER_MANAGER: {
        "RuntimeDirectory": CONTROLLER_MANAGER,
        "ExecStartPre": formats.command("/bin/sh", "-c", FIRST_CERTIFICATE, "sh", f"{PKI}/ca.key", CA, SIGNER),
    },
}
COMPLETION = "/usr/local/share/bash-completion/completions/kubectl"
HARDENING = {"profiling": "false", "tls-min-version": "VersionTLS12", "tls-cipher-suites": ",".join(formats.CIPHERS)}


def parts(cluster: Cluster, host: Host) -> list[Part]:
    if not host.is_control_plane:
        return []
    settings = host.settings
    by_family = {
        "node-cidr-mask-size-ipv4": str(settings.kube_network_node_prefix),
        "node-cidr-mask-size-ipv6": str(settings.kube_network_node_prefix_ipv6),
    }
    signing = {
        "allocate-node-cidrs": "true",
        "client-ca-file": CA,
        "cluster-cidr": ",".join(settings.pod_ranges),
        "cluster-signing-cert-file": SIGNER,
        "cluster-signing-duration": f"{settings.kube_certificate_lifetime}s",
        "cluster-signing-key-file": f"{PKI}/ca.key",
        "controllers": "*,bootstrapsigner,tokencleaner" if settings.kube_bootstrap_token else "*,tokencleaner",
        **(by_family if settings.ipv6_stack else {"node-cidr-mask-size": str(settings.kube_network_node_prefix)}),
        "requestheader-client-ca-file": FRONT_PROXY_CA,
        "root-ca-file": CA,
        "service-account-private-key-file": f"{PKI}/sa.key",
        "service-cluster-ip-range": ",".join(settings.service_ranges),
        "use-service-account-credentials": "true",
        **formats.gates(settings.kube_feature_gates, settings.kube_controller_feature_gates),
        **settings.kube_controller_extra_args,
    }
    scheduling = {
        **formats.gates(settings.kube_feature_gates, settings.kube_scheduler_feature_gates),
        **settings.kube_scheduler_extra_args,
    }
    return [
        _tools(cluster, host),
        _apiserver(cluster, host),
        _controller(
            cluster, host, CONTROLLER_MANAGER, CONTROLLER_MANAGER_PORT, signing, CA, f"{PKI}/ca.key", f"{PKI}/sa.key"
        ),
        _controller(cluster, host, SCHEDULER, SCHEDULER_PORT, scheduling),
    ]


def _tools(cluster: Cluster, host: Host) -> Part:
    programs = {"kubectl": "kubernetes", **({"helm": "helm"} if registry.needs_helm(cluster) else {})}
    links = {f"{layout.COMMANDS}/{name}": cluster.binary(component, name) for name, component in programs.items()}
    return Part(
        "tools",
        downloads=[cluster.download(name, host) for name in (*programs, "etcd")],
        files=[
            formats.file(COMPLETION, f"{formats.NOTICE}source <(kubectl completion bash)\n"),
            *([] if host.is_etcd else [etcd.wrapper(cluster, host)]),
        ],
        links={**links, "/root/.kube/config": layout.ADMIN_KUBECONFIG, **({} if host.is_etcd else etcd.links(cluster))},
    )


def _apiserver(cluster: Cluster, host: Host) -> Part:
    settings = host.settings
    # With a member of its own it asks that alone, so that it need not restart when others come and go.
    endpoints = [host.client_url] if host.is_etcd else cluster.etcd_endpoints
    external = external_etcd.credentials(host) if settings.etcd_external_endpoints else []
    own = [ETCD_CA, f"{PKI}/apiserver-etcd-client.crt", f"{PKI}/apiserver-etcd-client.key"]
    to_etcd = [f"/run/{APISERVER}/etcd-{name}" for name in external_etcd.NAMES] if external else own
    # Copies, as the server's user may not be able to read the originals.
    copying = ("+install", "-o", APISERVER, "-m", "0400")
    before = [formats.command(*copying, *pair) for pair in zip(external, to_etcd, strict=False)]
    if not settings.kube_encrypt_secret_data:
        script = ("-I", "-c", REVERSE_PROVIDERS, layout.ENCRYPTION_CONFIG, UNENCRYPTED)
        before.append(formats.command("/usr/bin/python3", *script))
    admission = dict.fromkeys(["NodeRestriction", *settings.kube_apiserver_enable_admission_plugins])
    policy_flags, policy_files = api_policy.of(cluster, host, READERS)
    flags: formats.Flags = {
        **policy_flags,
        "advertise-address": host.address,
        "allow-privileged": "true",
        "authorization-mode": "Node,RBAC",
        "client-ca-file": CA,
        "enable-admission-plugins": ",".join(admission),
        "enable-bootstrap-token-auth": "true",
        "encryption-provider-config": layout.ENCRYPTION_CONFIG if settings.kube_encrypt_secret_data else UNENCRYPTED,
        **dict(zip(("etcd-cafile", "etcd-certfile", "etcd-keyfile"), to_etcd, strict=True)),
        "etcd-servers": ",".join(endpoints),
        "kubelet-certificate-authority": CA,
        "kubelet-client-certificate": f"{PKI}/apiserver-kubelet-client.crt",
        "kubelet-client-key": f"{PKI}/apiserver-kubelet-client.key",
        "kubelet-preferred-address-types": "InternalIP,ExternalIP,Hostname",
        "proxy-client-cert-file": f"{PKI}/front-proxy-client.crt",
        "proxy-client-key-file": f"{PKI}/front-proxy-client.key",
        "requestheader-allowed-names": "front-proxy-client",
        "requestheader-client-ca-file": FRONT_PROXY_CA,
        "requestheader-extra-headers-prefix": "X-Remote-Extra-",
        "requestheader-group-headers": "X-Remote-Group",
        "requestheader-username-headers": "X-Remote-User",
        "secure-port": settings.kube_apiserver_port,
        "service-account-issuer": f"https://kubernetes.default.svc.{settings.dns_domain}",
        "service-account-key-file": f"{PKI}/sa.pub",
        "service-account-signing-key-file": f"{PKI}/sa.key",
        "service-cluster-ip-range": ",".join(settings.service_ranges),
        "service-node-port-range": settings.kube_apiserver_node_port_range,
        # Time for the balancers to see /readyz fail; then watches end, or they would hold it for a minute.
        "shutdown-delay-duration": "4s",
        "shutdown-watch-termination-grace-period": "2s",
        "tls-cert-file": f"{PKI}/apiserver.crt",
        "tls-private-key-file": f"{PKI}/apiserver.key",
        **formats.gates(settings.kube_feature_gates, settings.kube_apiserver_feature_gates),
        **settings.kube_apiserver_extra_args,
    }
    sans = {
        *(
            "kubernetes",
            "kubernetes.default",
            "kubernetes.default.svc",
            f"kubernetes.default.svc.{settings.dns_domain}",
        ),
        *("localhost", "127.0.0.1", host.node_name, host.address, cluster.api_service_address),
        *filter(None, (host.address6, *cluster.front_names, *settings.supplementary_addresses_in_ssl_keys)),
    }
    certificates = [
        leaf(cluster, f"{PKI}/apiserver", CA, APISERVER, ["server"], APISERVER, sans=sorted(sans), oldest_issuer=True),
        leaf(cluster, f"{PKI}/apiserver-kubelet-client", CA, KUBELET_CLIENT, ["client"], APISERVER),
        leaf(cluster, f"{PKI}/apiserver-etcd-client", ETCD_CA, "kube-apiserver-etcd-client", ["client"], APISERVER),
        leaf(cluster, f"{PKI}/front-proxy-client", FRONT_PROXY_CA, "front-proxy-client", ["client"], APISERVER),
    ]
    watched = [CA, ETCD_CA, f"{PKI}/sa.key", f"{PKI}/sa.pub", layout.ENCRYPTION_CONFIG]
    watched += [*(file.path for file in policy_files), *external]
    health = api_probe(cluster.local_api_url)
    port = settings.kube_apiserver_port
    unit = {"RuntimeDirectory": APISERVER, "RuntimeDirectoryMode": "0700", "ExecStartPre": before} if before else {}
    part = _component(cluster, host, APISERVER, flags, certificates, watched, health, port, **unit)
    return replace(
        part,
        directories=[Directory(EXTRA, 0o750, group=READERS)],
        files=[*part.files, *policy_files, *_extra_files(host), *(external_etcd.files(host) if external else ())],
        facts={"url": cluster.local_api_url, **({EXTERNAL: external} if external else {})},
    )


def _controller(cluster: Cluster, host: Host, name: str, port: int, own: formats.Flags, *watched: str) -> Part:
    short = name.removeprefix("kube-")
    config, serving = f"{layout.KUBERNETES}/{short}.conf", f"{PKI}/{short}"
    flags = {
        **dict.fromkeys(("kubeconfig", "authentication-kubeconfig", "authorization-kubeconfig"), config),
        "bind-address": "0.0.0.0" if host.settings.kube_control_plane_metrics else "127.0.0.1",
        "tls-cert-file": f"{serving}.crt",
        "tls-private-key-file": f"{serving}.key",
        **own,
    }
    certificates = [
        kubeconfig(cluster, config, f"system:{name}", owner=name),
        leaf(cluster, serving, CA, name, ["server"], name, sans=["localhost", "127.0.0.1", host.address]),
    ]
    health = Probe(f"https://127.0.0.1:{port}/healthz", CA)
    return _component(cluster, host, name, flags, certificates, list(watched), health, port)


def _component(
    cluster: Cluster,
    host: Host,
    name: str,
    flags: formats.Flags,
    certificates: list[dict[str, Any]],
    watched: list[str],
    health: Probe,
    port: int,
    **unit: str | Sequence[str],
) -> Part:
    inputs = [*watched, *(request["path"] for request in certificates), *(file.path for file in _extra_files(host))]
    service = Service(f"{name}.service", formats.watching(name, *inputs), health, [port])
    body: formats.Section = {
        "User": name,
        "SupplementaryGroups": READERS,
        "ExecStart": formats.command(cluster.binary("kubernetes", name), *formats.arguments(HARDENING, flags)),
        **UNIT_EXTRAS.get(name, {}),
        **unit,
        **({"AmbientCapabilities": "CAP_NET_BIND_SERVICE"} if port < 1024 else {}),
        "LimitNOFILE": "65536",
        "OOMScoreAdjust": "-997",
        **formats.UNPRIVILEGED,
    }
    after = {"After": f"network-online.target {'etcd' if name == APISERVER else APISERVER}.service"}
    return Part(
        name,
        downloads=[cluster.download(name, host)],
        files=[formats.service_file(service, name, body, after)],
        certificates=certificates,
        service=service,
    )


def _extra_files(host: Host) -> list[File]:
    given = sorted(host.settings.kube_control_plane_extra_files.items())
    return [formats.file(f"{EXTRA}/{name}", content, 0o640, READERS, secret=True) for name, content in given]
