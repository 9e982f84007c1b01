"""The container runtime."""

from __future__ import annotations

import os
from typing import Any

from ...module_utils import commands, layout
from ...module_utils.host.part import File, Part, Service
from .. import catalogue
from ..cluster.spec import Cluster, Host
from ..settings.parser import merged
from . import formats, proxy, registries

CONFIG = layout.CONTAINERD_CONFIG
PROXY = "/etc/containerd/proxy.env"
CRI, IMAGES = "io.containerd.grpc.v1.cri", "io.containerd.cri.v1.images"
SOCKET = "unix:///run/containerd/containerd.sock"
# From this release on, drop-ins may be of version 4, and containerd refuses one that is newer than the main file.
VERSION_4_FROM = (2, 3)
# Version 4 has moved these. containerd converts them, if they come in a file of version 3.
SERVER_TABLES = ("grpc", "ttrpc", "metrics", "debug")
SERVER_CONFIG = "/etc/containerd/server.toml"
# containerd's profile for pods includes this directory.
APPARMOR = "/etc/apparmor.d/abstractions/base.d/keelson"
APPARMOR_RULES = """\
# Where kernel.apparmor_restrict_unprivileged_unconfined is on, a container and its exec sessions run under
# its profile stacked with "unconfined". Let a profile treat that label as its own.
signal (send, receive) peer=@{profile_name}//&unconfined,
ptrace (read, readby) peer=@{profile_name}//&unconfined,
"""


def parts(cluster: Cluster, host: Host) -> list[Part]:
    if not host.is_node or (host.has_foreign_runtime and host.settings.containerd_foreign):
        return []
    settings, program = host.settings, cluster.binary("containerd", "containerd")
    config = _config(cluster, host)
    config_files = _config_files(cluster, config)
    way_out = proxy.files(host, PROXY)
    watched = filter(None, (PROXY, settings.https_proxy_cert_file)) if way_out else ()
    paths = (file.path for file in config_files)
    service = Service("containerd.service", formats.watching("containerd", *paths, *watched))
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
    names = ["containerd-static" if static else "containerd", "runc", "cni-plugins"]
    # Runtimes such as NVIDIA's look for runc on the PATH, and their installers for containerd.
    links = {"containerd": program, "ctr": cluster.binary("containerd", "ctr"), "runc": cluster.binary("runc", "runc")}
    files = [
        *config_files,
        formats.service_file(service, "containerd", body, mounts),
        *([] if "selinux" in host.seen.beside else [formats.file(APPARMOR, formats.NOTICE + APPARMOR_RULES)]),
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


def alone(extra: dict[str, Any]) -> File:
    """The operator's settings, without what others have put in drop-ins."""
    config = {**merged({"version": 3}, extra), "imports": []}
    return formats.file(CONFIG, formats.as_toml(config), 0o600, secret=_is_secret(config))


def sandbox_image(cluster: Cluster, host: Host) -> str:
    return str(_config(cluster, host)["plugins"][IMAGES].get("pinned_images", {}).get("sandbox", ""))


def pulls_like_ctr(host: Host) -> bool:
    """ctr knows the registries' mirrors, but nothing of containerd's own configuration, such as logins."""
    extra = host.settings.containerd_extra_config
    is_changed = {IMAGES, CRI} & extra.get("plugins", {}).keys() or extra.get("imports") or host.seen.drop_in_versions
    return not (is_changed or host.has_foreign_runtime or host.settings.containerd_registry_auth)


def _config(cluster: Cluster, host: Host) -> dict[str, Any]:
    pause = catalogue.PAUSE[catalogue.minor(cluster.versions["kubernetes"])]
    logins = registries.logins(host.settings)
    runc = {"BinaryName": cluster.binary("runc", "runc"), "SystemdCgroup": True}
    config = {
        "root": host.settings.containerd_storage_dir,
        # Otherwise containerd starts without a plugin whose configuration it refuses.
        "required_plugins": [CRI],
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


def _config_files(cluster: Cluster, config: dict[str, Any]) -> list[File]:
    # The settings are in version 3, unless they name another.
    # containerd converts the table of CRI that version 2 had, but only from a file older than its own version.
    is_pinned = "version" in config or CRI in config["plugins"]
    is_raised = not is_pinned and catalogue.numbers(cluster.versions["containerd"]) >= VERSION_4_FROM
    apart = {name: config[name] for name in SERVER_TABLES if name in config and is_raised}
    given = config.get("imports", [])
    imports = [*([SERVER_CONFIG] if apart else ()), *(given if isinstance(given, list) else [given])]
    imports += [] if layout.CONTAINERD_DROP_INS in imports else [layout.CONTAINERD_DROP_INS]
    main = {name: value for name, value in config.items() if name not in apart}
    tables = {CONFIG: {"version": 4 if is_raised else 3, **main, "imports": imports}}
    tables |= {SERVER_CONFIG: {"version": 3, **apart}} if apart else {}
    return [
        formats.file(path, formats.NOTICE + formats.as_toml(table), 0o600, secret=_is_secret(table))
        for path, table in tables.items()
    ]


def _is_secret(config: dict[str, Any]) -> bool:
    """Registry credentials lie in a table named auth."""
    return '"auth' in formats.as_yaml(config)
