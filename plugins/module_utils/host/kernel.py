"""Kernel modules and parameters, as they are live."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from .. import commands, layout, record
from ..errors import Failure

PARAMETERS = "/proc/sys"
# A kernel with these built in may show no module, so look for what they bring.
SIGNS = {"br_netfilter": "/proc/sys/net/bridge", "nf_conntrack": "/proc/sys/net/netfilter/nf_conntrack_max"}
# Of the files that set a parameter, the last by name wins.
SYSCTL_FILE = "/etc/sysctl.d/zz-keelson.conf"
SYSCTL_DIRECTORIES = ("/etc/sysctl.d", "/run/sysctl.d", "/usr/local/lib/sysctl.d", "/usr/lib/sysctl.d")
# `sysctl --system` reads it after all others, and `sysctl -p` reads no other.
SYSCTL_CONF = "/etc/sysctl.conf"
# The fact of a part that has parameters which are raised to a value, but never lowered to it.
MINIMUMS = "sysctl_minimums"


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


def sysctls_below(minimums: Mapping[str, int]) -> list[str]:
    """In a container these belong to the machine, and are read-only."""
    writable = [key for key in minimums if os.access(_path(key), os.W_OK)]
    return [key for key in writable if int(_path(key).read_text()) < minimums[key]]


def late_sysctls() -> dict[str, dict[str, str]]:
    """By file, what a reload sets after our own file."""
    # Of two files with one name, only that in the earlier directory is read.
    paths = {os.path.basename(path): path for each in SYSCTL_DIRECTORIES[::-1] for path in glob.glob(f"{each}/*.conf")}
    later = [paths[name] for name in sorted(paths) if name > os.path.basename(SYSCTL_FILE)]
    return {path: found for path in (*later, SYSCTL_CONF) if os.path.isfile(path) and (found := _assignments(path))}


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


def _assignments(path: str) -> dict[str, str]:
    lines = re.findall(r"(?m)^[ \t]*-?(\w[^\s=]*)[ \t]*=(.*)", Path(path).read_text(errors="replace"))
    # A key may be written as a path.
    return {_swapped(key) if re.match(r"[^.]*/", key) else key: " ".join(value.split()) for key, value in lines}


def _swapped(key: str) -> str:
    return key.translate(str.maketrans("./", "/."))


def _path(key: str) -> Path:
    return Path(PARAMETERS, _swapped(key))


def _read(key: str) -> list[str] | None:
    return _path(key).read_text().split() if _path(key).is_file() else None
