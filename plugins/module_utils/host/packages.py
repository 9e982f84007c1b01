"""Packages of the distribution."""

from __future__ import annotations

import shutil
import ssl
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .. import commands, files, proxy
from . import systemd

TIMEOUT = 900
APT = ("apt-get", "--quiet", "--yes", "-o", "DPkg::Lock::Timeout=300", "-o", "Dpkg::Options::=--force-confold")
DNF = ("dnf", "--assumeyes", "--setopt=install_weak_deps=False")
OWN_UNITS = frozenset(("haproxy", "keepalived"))
UNATTENDED = {"DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1"}


def missing(names: Sequence[str]) -> list[str]:
    if not names:
        return []
    if shutil.which("apt-get"):
        shown = "--showformat=${db:Status-Status} ${Package}, ${Provides}\n"
        lines = commands.run(["dpkg-query", "--show", shown]).splitlines()
        present = {word.rstrip(",") for line in lines if line.startswith("installed ") for word in line.split()}
        return [name for name in names if name not in present]
    return [name for name in names if commands.attempt(["rpm", "--query", "--whatprovides", name]).returncode]


def installed() -> set[str]:
    if not shutil.which("apt-get"):
        return set(commands.run(["rpm", "--query", "--all", "--queryformat=%{NAME}\n"]).split())
    lines = commands.run(["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package}\n"]).splitlines()
    return {line.split()[1] for line in lines if not line.startswith(("not-installed ", "config-files "))}


def remove(names: Sequence[str]) -> list[str]:
    """Returns those that stay: another package needs them, or the operator has since enabled their service."""
    present = sorted(installed().intersection(names))
    units = systemd.units([f"{name.replace('+', '_')}.service" for name in present])
    idle = [name for name, unit in zip(present, units.values()) if not (unit.enabled or unit.running)]
    if idle and shutil.which("apt-get"):
        # Unlike apt-get, dpkg takes no other package along. Configuration files stay.
        commands.attempt(["dpkg", "--remove", *idle], env=UNATTENDED, timeout=TIMEOUT)
        if kept := sorted(installed().intersection(idle)):
            commands.attempt(["dpkg", "--set-selections"], stdin="".join(f"{name} install\n" for name in kept))
    elif idle:
        commands.attempt(["rpm", "--erase", *idle], timeout=TIMEOUT)
    return sorted(installed().intersection(present))


def install(names: Sequence[str]) -> None:
    with _manager() as (manager, env):
        _install(manager, env, names)
    for name in OWN_UNITS.intersection(names):
        # Debian enables them. We run our own units, and this host had no such program of the operator's.
        commands.run(["systemctl", "disable", "--now", f"{name}.service"])


def unobtainable(names: Sequence[str]) -> list[str]:
    """Those that the host lacks and its sources do not offer now. Its own lists of packages stay as they are."""
    if not (lacking := missing(names)):
        return []
    with _manager() as (manager, env), tempfile.TemporaryDirectory() as lists:

        def passes(*words: str) -> bool:
            return not commands.attempt([*manager, *words], env=env, timeout=TIMEOUT).returncode

        if manager[0] == "dnf":
            return [name for name in lacking if not passes(f"--setopt=cachedir={lists}", "provides", name)]
        manager += ["-o", f"Dir::State::Lists={lists}", "-o", "Dir::Cache::pkgcache=", "-o", "Dir::Cache::srcpkgcache="]
        passes("update")
        simulate = ("--simulate", "install", "--no-install-recommends")
        return [] if passes(*simulate, *lacking) else [name for name in lacking if not passes(*simulate, name)]


@contextmanager
def _manager() -> Iterator[tuple[list[str], dict[str, str]]]:
    """The beginning of its command line, and its environment."""
    is_apt, env = shutil.which("apt-get"), {**UNATTENDED, **proxy.environment()}
    words = list(APT if is_apt else DNF)
    if proxy.CA not in env:
        yield words, env
        return
    with tempfile.NamedTemporaryFile() as trusted:
        # Both take one file in place of the system's. apt reads it as another user.
        paths = filter(None, (ssl.get_default_verify_paths().cafile, env.pop(proxy.CA)))
        Path(trusted.name).write_bytes(b"\n".join(Path(path).read_bytes() for path in paths))
        files.set_access(trusted.name, 0o644)
        yield [*words, f"{'--option=Acquire::https::CaInfo' if is_apt else '--setopt=sslcacert'}={trusted.name}"], env


def _install(manager: list[str], env: dict[str, str], names: Sequence[str]) -> None:
    if manager[0] != "dnf":
        # An installation that was cut short blocks all others. If this fails, apt-get says why.
        commands.attempt(["dpkg", "--force-confold", "--configure", "--pending"], env=UNATTENDED, timeout=TIMEOUT)
        commands.attempt([*manager, "update"], env=env, timeout=TIMEOUT)
        commands.run([*manager, "install", "--no-install-recommends", *names], env=env, timeout=TIMEOUT)
    else:
        commands.run([*manager, "install", *names], env=env, timeout=TIMEOUT)
