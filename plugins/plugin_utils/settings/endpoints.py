"""The settings of what stands in front of the API servers, and of an etcd behind them that others run."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from . import kinds
from .declaration import setting
from .kinds import kind, matching, pem_or_host_path

PICKED_UP = "A renewed one restarts the API servers in turn."


def endpoint(usual_port: int) -> kinds.Kind[str]:
    def parse(value: Any) -> str:
        written = kinds.text.parse(value).strip().lower()
        found = re.fullmatch(r"(https://)?(\[[0-9a-f:]+\]|[^\s:/@*]+)(:([0-9]+))?/?", written)
        if not found:
            raise ValueError(f"Write it as https://name:{usual_port}. Only TLS is spoken.")
        host = kinds.name_or_address.parse(found[2].strip("[]"))
        return f"https://{in_url(host)}:{kinds.port.parse(found[4] or usual_port)}"

    return kinds.Kind("https://HOST:PORT", parse)


def in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host


@kind("{address, port}")
def balancer(value: Any) -> dict[str, Any]:
    return kinds.record("", {"address": kinds.name_or_address, "port": kinds.port}).parse(value)


@dataclass(frozen=True)
class FrontSettings:
    apiserver_loadbalancer_domain_name: str | None = setting(
        kinds.dns_name, None, "The API's name: in its certificate, and the server of the admin kubeconfig."
    )
    loadbalancer_apiserver: dict[str, Any] = setting(
        balancer, {}, "Your load balancer in front of the API servers. The port defaults to theirs."
    )
    kube_vip_address: str | None = setting(
        kinds.address, None, "An address for the API, which keepalived holds on a ready control-plane host."
    )
    kube_vip_interface: str | None = setting(
        matching("interface", r"\w[\w.-]{0,14}", "Give the name of an interface."),
        None,
        "The interface that gets it. Unset: the one whose network it is in.",
        per_host=True,
    )
    kube_vip_router_id: int | None = setting(
        kinds.integer(1, 255), None, "VRRP's ID, which no other router there may have. Unset: the address's last byte."
    )


@dataclass(frozen=True)
class ExternalEtcdSettings:
    etcd_external_endpoints: list[str] = setting(
        kinds.list_of(endpoint(2379)), [], "Client URLs of an etcd that others run. Set, no host runs a member."
    )
    etcd_external_ca: bytes | str | None = setting(
        pem_or_host_path, None, f"Its CA. {PICKED_UP}", per_host=True, secret=True
    )
    etcd_external_certificate: bytes | str | None = setting(
        pem_or_host_path, None, f"The client certificate. {PICKED_UP}", per_host=True, secret=True
    )
    etcd_external_key: bytes | str | None = setting(pem_or_host_path, None, "Its key.", per_host=True, secret=True)
