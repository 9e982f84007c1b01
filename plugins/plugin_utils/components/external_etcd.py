"""How a control-plane host reaches an etcd that others run."""

from __future__ import annotations

from ...module_utils import layout
from ...module_utils.host.part import File
from ...module_utils.pki import pem
from ..cluster.spec import Cluster, Host
from ..problems import Problems
from ..settings.host_files import OF_EXTERNAL_ETCD
from . import formats

NAMES = ("ca.crt", "client.crt", "client.key")


def credentials(host: Host) -> list[str]:
    """Where root finds etcd's CA, and its certificate and key, whoever runs etcd."""
    if not host.settings.etcd_external_endpoints:
        return list(layout.ETCD_CREDENTIALS)
    given = zip(_given(host), NAMES, strict=True)
    return [each if isinstance(each, str) else f"{layout.PKI}/etcd-external/{name}" for each, name in given]


def contents(host: Host) -> dict[str, bytes]:
    """By path, of those that come from the controller."""
    return {path: each for path, each in zip(credentials(host), _given(host), strict=True) if isinstance(each, bytes)}


def files(host: Host) -> list[File]:
    return [formats.file(path, content, 0o600, secret=True) for path, content in contents(host).items()]


def check(cluster: Cluster, problems: Problems) -> None:
    if not cluster.settings.etcd_external_endpoints:
        return
    for host in cluster.hosts:
        if host.part("etcd").facts and cluster.stored:
            problems.refuse(
                "etcd_external_endpoints is set, but the cluster was built with an etcd of its own, and that cannot "
                "change. Unset it.",
                setting="etcd_external_endpoints",
            )
        elif host.is_etcd:
            problems.refuse(
                "It is in the group etcd, but etcd_external_endpoints is set. Take it out.",
                host.name,
                setting="etcd_external_endpoints",
            )
        elif host.is_control_plane:
            _check_credentials(host, problems)


def refuse_to_manage(cluster: Cluster, problems: Problems) -> None:
    if cluster.settings.etcd_external_endpoints:
        problems.refuse(
            "etcd_external_endpoints is set, and this playbook would manage members that others run. "
            "Ask them, or see docs/external-etcd.md.",
            setting="etcd_external_endpoints",
        )
        problems.stop_if_any()


def _given(host: Host) -> list[bytes | str | None]:
    return [getattr(host.settings, name) for name in OF_EXTERNAL_ETCD]


def _check_credentials(host: Host, problems: Problems) -> None:
    kinds = (pem.CERTIFICATE, pem.CERTIFICATE, pem.PRIVATE_KEY)
    for name, given, kind in zip(OF_EXTERNAL_ETCD, _given(host), kinds, strict=True):
        if given is None:
            problems.refuse(
                f"etcd_external_endpoints is set. Set {name} too.", host.name, setting="etcd_external_endpoints"
            )
        elif isinstance(given, bytes) and not pem.blocks(given.decode(errors="replace"), kind):
            problems.refuse(
                f"{name} holds no {'key' if kind == pem.PRIVATE_KEY else 'certificate'}.", host.name, setting=name
            )
        elif isinstance(given, str) and given.startswith(f"{layout.PKI}/"):
            problems.refuse(
                f"{name} is {given}, but a reset deletes {layout.PKI}. Move the file.", host.name, setting=name
            )
