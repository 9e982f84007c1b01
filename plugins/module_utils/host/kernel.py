"""Kernel modules and parameters, as they are live."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from .. import commands, layout, record
from ..errors import Failure

# A kernel with these built in may show no module, so look for what they bring.
SIGNS = {"br_netfilter": "/proc/sys/net/bridge", "nf_conntrack": "/proc/sys/net/netfilter/nf_conntrack_max"}


def missing_modules(names: Sequence[str]) -> list[str]:
    return [name for name in names if not _is_there(name)]


def packages_for(names: Sequence[str]) -> list[str]:
    """Cloud images of Red Hat 10 leave out the package with br_netfilter and the modules of iptables."""
    if commands.exists("apt-get") or not (unloaded := missing_modules(names)):
        return []
    is_installed = not commands.attempt(["modprobe", "--dry-run", "--all", *unloaded]).returncode
    return [] if is_installed else [f"kernel-modules-extra-{os.uname().release}"]


def load(name: str) -> None:
    done = commands.attempt(["modprobe", name])
    if done.returncode:
        raise Failure(
            f"The kernel lacks the module {name}: {done.stderr.strip()} "
            "Install it, or change host_kernel_modules or kube_proxy_mode if one of them asks for it."
        )


def differing_sysctls(wanted: Mapping[str, str]) -> list[str]:
    return [key for key, value in wanted.items() if _read(key) != value.split()]


def set_sysctl(key: str, value: str) -> None:
    originals, found = original_sysctls(), _read(key)
    if key not in originals and found is not None:
        record.store(layout.SYSCTL_RECORD, {"originals": {**originals, key: " ".join(found)}})
    try:
        _path(key).write_text(value + "\n")
    except OSError as error:
        raise Failure(f"The kernel refuses {key} = {value}: {error.strerror}. Check host_sysctls.") from None


def original_sysctls() -> dict[str, str]:
    """What each parameter was before we first set it."""
    return dict((record.read_stored(layout.SYSCTL_RECORD) or {}).get("originals", {}))


def restore_sysctl(key: str) -> None:
    originals = original_sysctls()
    if _path(key).is_file():
        set_sysctl(key, originals[key])
    del originals[key]
    record.store(layout.SYSCTL_RECORD, {"originals": originals})


def _is_there(name: str) -> bool:
    return (
        Path(SIGNS.get(name, f"/sys/module/{name.replace('-', '_')}")).exists()
        or name in Path("/proc/filesystems").read_text().split()
        or commands.attempt(["modprobe", "--show-depends", name]).stdout.startswith("builtin ")
    )


def _path(key: str) -> Path:
    return Path("/proc/sys", key.translate(str.maketrans("./", "/.")))


def _read(key: str) -> list[str] | None:
    return _path(key).read_text().split() if _path(key).is_file() else None
