"""The container runtime."""

from __future__ import annotations

import os
from typing import Any

from ...module_utils import commands, layout
from ...module_utils.host.part import Part, Service
from .. import catalogue
from ..cluster.spec import Cluster, Host
from ..settings.parser import merged
from . import formats, proxy, registries

CONFIG = "/etc/containerd/config.toml"
PROXY = "/etc/containerd/proxy.env"
IMAGES = "io.containerd.cri.v1.images"
SOCKET = "unix:///run/containerd/containerd.sock"


def parts(cluster: Cluster, host: Host) -> list[Part]:
    if not host.is_node:
        return []
    settings, program = host.settings, cluster.binary("containerd", "containerd")
    config = _config(cluster, host)
    way_out = proxy.files(host, PROXY)
    watched = filter(None, (PROXY, settings.https_proxy_cert_file)) if way_out else ()
    service = Service("containerd.service", formats.watching("containerd", CONFIG, *watched))
    body = {
        "Type": "notify",
        "Environment": formats.quoted(f"PATH={os.path.dirname(program)}:{commands.SYSTEM_PATH}"),
        **({"EnvironmentFile": PROXY} if way_out else {}),
        "ExecStart": formats.command(program, f"--config={CONFIG}"),
        "Delegate": "yes",
        # Containers outlive a restart.
        "KillMode": "process",
        "OOMScoreAdjust": "-999",
        "TasksMax": "infinity",
        "LimitNOFILE": "1048576",
    }
    mounts = {"RequiresMountsFor": formats.quoted(settings.containerd_storage_dir)}
    static = host.seen.glibc and catalogue.numbers(host.seen.glibc) < catalogue.GLIBC_OF_CONTAINERD
    names, links = (
        ["containerd-static" if static else "containerd", "runc", "cni-plugins"],
        {"ctr": cluster.binary("containerd", "ctr")},
    )
    files = [
        formats.file(CONFIG, formats.NOTICE + formats.as_toml(config), 0o600, secret=_is_secret(config)),
        formats.service_file(service, "containerd", body, mounts),
        *registries.files(settings),
        *way_out,
    ]
    if settings.crictl_enabled:
        names.append("crictl")
        links["crictl"] = cluster.binary("crictl", "crictl")
        files.append(formats.file("/etc/crictl.yaml", formats.as_yaml({"runtime-endpoint": SOCKET})))
    return [
        Part(
            "containerd",
            downloads=[cluster.download(name, host) for name in names],
            files=files,
            links={f"{layout.COMMANDS}/{name}": target for name, target in links.items()},
            service=service,
            facts={"root": config["root"]},
        )
    ]


def sandbox_image(cluster: Cluster, host: Host) -> str:
    return str(_config(cluster, host)["plugins"][IMAGES].get("pinned_images", {}).get("sandbox", ""))


def _config(cluster: Cluster, host: Host) -> dict[str, Any]:
    pause = catalogue.PAUSE[catalogue.minor(cluster.versions["kubernetes"])]
    logins = registries.logins(host.settings)
    runc = {"BinaryName": cluster.binary("runc", "runc"), "SystemdCgroup": True}
    config = {
        "version": 3,
        "root": host.settings.containerd_storage_dir,
        # Otherwise containerd starts without a plugin whose configuration it refuses.
        "required_plugins": ["io.containerd.grpc.v1.cri"],
        "plugins": {
            IMAGES: {
                "pinned_images": {"sandbox": f"registry.k8s.io/pause:{pause}"},
                "registry": {"config_path": registries.DIRECTORY, **({"configs": logins} if logins else {})},
            },
            "io.containerd.cri.v1.runtime": {
                # The first is for networks that bring their own plugins.
                "cni": {"bin_dirs": ["/opt/cni/bin", os.path.dirname(cluster.binary("cni", "bridge"))]},
                "containerd": {"runtimes": {"runc": {"runtime_type": "io.containerd.runc.v2", "options": runc}}},
            },
        },
    }
    return merged(config, host.settings.containerd_extra_config)


def _is_secret(config: dict[str, Any]) -> bool:
    """Registry credentials lie in a table named auth."""
    return '"auth' in formats.as_yaml(config)
