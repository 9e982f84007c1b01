"""An etcd member. The unit names no other member, so a change of membership restarts nothing."""

from __future__ import annotations

import shlex

from ...module_utils import layout
from ...module_utils.host.part import Directory, File, Part, Probe, Service, etcd_probe
from .. import catalogue
from ..cluster.spec import ETCD_CLIENT_PORT, ETCD_PEER_PORT, Cluster, Host
from . import external_etcd, formats
from .pki import leaf

SERVER = f"{layout.PKI}/etcd/server"
# A member that starts on an empty directory founds a cluster of its own.
GUARD = (
    f'test -d "$1/member/wal" || test -f {layout.ETCD_FIRST_START} || '
    '{ echo "Refusing to start: $1 holds no data. Run cluster.yml to add this member again." >&2; exit 1; }'
)
WRAPPER = f"{layout.CONFIG}/etcdctl"
# etcdctl refuses a flag that is also given as a variable, so a default is set only where the caller gives neither.
ETCDCTL = """\
words=" $* "
default() {{
    case $words in *" --$1 "* | *" --$1="*) return ;; esac
    printenv "$2" >/dev/null || export "$2=$3"
}}
if [ -r {key} ]; then
    default endpoints ETCDCTL_ENDPOINTS {endpoint}
    default cacert ETCDCTL_CACERT {ca}
    default cert ETCDCTL_CERT {cert}
    default key ETCDCTL_KEY {key}
fi
exec {program} "$@"
"""


def probe(host: Host) -> Probe:
    return etcd_probe(host.client_url)


def links(cluster: Cluster) -> dict[str, str]:
    return {f"{layout.COMMANDS}/etcdctl": WRAPPER, f"{layout.COMMANDS}/etcdutl": cluster.binary("etcd", "etcdutl")}


def wrapper(cluster: Cluster, host: Host) -> File:
    """One endpoint, as `snapshot save` takes no more."""
    values = {
        "endpoint": host.client_url if host.is_etcd else next(iter(cluster.etcd_endpoints), ""),
        **dict(zip(("ca", "cert", "key"), external_etcd.credentials(host), strict=True)),
        "program": cluster.binary("etcd", "etcdctl"),
    }
    script = ETCDCTL.format(**{name: shlex.quote(value) for name, value in values.items()})
    return formats.file(WRAPPER, f"#!/bin/sh\n{formats.NOTICE}{script}", 0o755)


def variable_of(flag: str) -> str:
    return f"ETCD_{flag.upper().replace('-', '_')}"


def parts(cluster: Cluster, host: Host) -> list[Part]:
    if not host.is_etcd:
        return []
    settings = host.settings
    ports = [ETCD_CLIENT_PORT, ETCD_PEER_PORT, settings.etcd_metrics_port]
    service = Service("etcd.service", formats.watching("etcd", layout.ETCD_CA), probe(host), ports)
    # etcd refuses a flag that is also given as a variable.
    flags = {
        name: value
        for name, value in _flags(cluster, host).items()
        if variable_of(name) not in settings.etcd_extra_vars
    }
    body: formats.Section = {
        "User": "etcd",
        "Environment": [formats.quoted(f"{name}={value}") for name, value in sorted(settings.etcd_extra_vars.items())],
        "EnvironmentFile": f"-{layout.ETCD_FIRST_START}",
        "ExecStartPre": formats.command("/bin/sh", "-c", GUARD, "sh", settings.etcd_data_dir),
        "ExecStart": formats.command(
            cluster.binary("etcd", "etcd"), *formats.arguments(flags, settings.etcd_extra_args)
        ),
        "ExecStartPost": f"+/bin/rm -f {layout.ETCD_FIRST_START}",
        "LimitNOFILE": "65536",
        "OOMScoreAdjust": "-999",
        **formats.UNPRIVILEGED,
        # The data may lie anywhere.
        "PrivateTmp": "no",
        "ProtectHome": "read-only",
        "ReadWritePaths": formats.quoted(settings.etcd_data_dir),
    }
    # A peer checks the source address of a connection against the certificate.
    listening = {*settings.etcd_listen_client_addresses, *settings.etcd_listen_peer_addresses} - {"0.0.0.0"}
    sans = sorted({host.node_name, "localhost", "127.0.0.1", host.address, host.etcd_address, *listening})
    return [
        Part(
            "etcd",
            downloads=[cluster.download("etcd", host)],
            directories=[Directory(settings.etcd_data_dir, 0o700, "etcd", "etcd")],
            files=[
                formats.service_file(
                    service, "etcd", body, {"RequiresMountsFor": formats.quoted(settings.etcd_data_dir)}
                ),
                wrapper(cluster, host),
            ],
            links=links(cluster),
            certificates=[
                leaf(cluster, stem, layout.ETCD_CA, host.node_name, ["server", "client"], "etcd", sans=sans)
                for stem in (SERVER, layout.ETCD_PEER)
            ],
            service=service,
            facts={"name": host.member_name, "peer_url": host.peer_url, "data_dir": settings.etcd_data_dir},
        )
    ]


def _flags(cluster: Cluster, host: Host) -> formats.Flags:
    settings = host.settings
    usual = [host.etcd_address, "127.0.0.1"]
    scraped = [host.address] if settings.kube_control_plane_metrics else []
    checks = {"feature-gates": "InitialCorruptCheck=true", "watch-progress-notify-interval": "5s"}
    if catalogue.numbers(cluster.versions["etcd"]) < (3, 6):
        checks = {"experimental-initial-corrupt-check": "true", "experimental-watch-progress-notify-interval": "5s"}
    tls = {
        f"{side}{flag}": value
        for side, stem in (("", SERVER), ("peer-", layout.ETCD_PEER))
        for flag, value in (
            ("cert-file", f"{stem}.crt"),
            ("key-file", f"{stem}.key"),
            ("trusted-ca-file", layout.ETCD_CA),
            ("client-cert-auth", "true"),
        )
    }
    return {
        "name": host.member_name,
        "data-dir": settings.etcd_data_dir,
        "advertise-client-urls": host.client_url,
        "initial-advertise-peer-urls": host.peer_url,
        "listen-client-urls": _urls("https", settings.etcd_listen_client_addresses or usual, ETCD_CLIENT_PORT),
        "listen-peer-urls": _urls("https", settings.etcd_listen_peer_addresses or usual, ETCD_PEER_PORT),
        "listen-metrics-urls": _urls("http", [*settings.etcd_metrics_addresses, *scraped], settings.etcd_metrics_port),
        "heartbeat-interval": settings.etcd_heartbeat_interval,
        "election-timeout": settings.etcd_election_timeout,
        "snapshot-count": settings.etcd_snapshot_count,
        "quota-backend-bytes": settings.etcd_quota_backend_bytes,
        "tls-min-version": "TLS1.2",
        **tls,
        **checks,
    }


def _urls(scheme: str, addresses: list[str], port: int) -> str:
    return ",".join(
        f"{scheme}://{address}:{port}"
        for address in (["0.0.0.0"] if "0.0.0.0" in addresses else sorted(set(addresses)))
    )
