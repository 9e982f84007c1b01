"""Packages of the distribution."""

from __future__ import annotations

import re
import shutil
import ssl
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .. import commands, files, proxy
from ..errors import Failure
from ..waiting import NotYet, wait_for
from . import systemd

APT = ("apt-get", "--quiet", "--yes", "-o", "Dpkg::Options::=--force-confold")
# Left to itself, dnf waits for a lock for ever, and in silence.
DNF = ("dnf", "--assumeyes", "--setopt=install_weak_deps=False", "--setopt=exit_on_lock=True")
OWN_UNITS = frozenset(("haproxy", "keepalived"))
UNATTENDED = {"DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1"}
# A new host's first unattended upgrade can take this long.
LOCK_SECONDS = 900
# Between the tries of a source that does not deliver.
PAUSES = (2, 4, 8, 16, 32)
# As apt, dpkg, dnf and rpm say it. apt's own DPkg::Lock::Timeout covers neither the lists nor the downloads.
LOCKED = re.compile(r".*(Could not get lock|locked by|transaction lock).*")
UNDELIVERED = re.compile(r"Failed to (fetch|download)|Error downloading")
# rpm lists the keys that dnf has imported among the packages.
RPM_KEYS = "gpg-pubkey"


@dataclass(frozen=True)
class Manager:
    words: Sequence[str]
    env: dict[str, str]

    @property
    def is_apt(self) -> bool:
        return self.words[0] == APT[0]

    def attempt(self, *words: str) -> subprocess.CompletedProcess[str]:
        return _once_unlocked([*self.words, *words], self.env)

    def update(self) -> str:
        """Returns apt's complaints. A source that fails matters only if a package is then not to be had."""
        return self.attempt("update").stderr if self.is_apt else ""

    def install(self, names: Sequence[str], *options: str) -> subprocess.CompletedProcess[str]:
        return self.attempt(*options, "install", "--no-install-recommends" if self.is_apt else "--refresh", *names)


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
        return set(commands.run(["rpm", "--query", "--all", "--queryformat=%{NAME}\n"]).split()) - {RPM_KEYS}
    lines = commands.run(["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package}\n"]).splitlines()
    return {line.split()[1] for line in lines if not line.startswith(("not-installed ", "config-files "))}


def remove(names: Sequence[str]) -> list[str]:
    """Returns those that stay: another package needs them, or the operator has since enabled their service."""
    present = sorted(installed().intersection(names))
    units = systemd.units([f"{name.replace('+', '_')}.service" for name in present])
    if idle := [name for name, unit in zip(present, units.values()) if not (unit.enabled or unit.running)]:
        erase(idle)
    return sorted(installed().intersection(present))


def erase(names: Sequence[str]) -> None:
    """All that no other package needs. Unlike apt-get and dnf, dpkg and rpm take no other package along."""
    if shutil.which("apt-get"):
        # Configuration files stay.
        _once_unlocked(["dpkg", "--remove", *names], UNATTENDED)
        if kept := sorted(installed().intersection(names)):
            commands.attempt(["dpkg", "--set-selections"], stdin="".join(f"{name} install\n" for name in kept))
    elif _once_unlocked(["rpm", "--erase", *names], {}).returncode:
        # rpm erases all or none. One that goes may free another.
        kept = [name for name in names if _once_unlocked(["rpm", "--erase", name], {}).returncode]
        if 0 < len(kept) < len(names):
            erase(kept)


def install(names: Sequence[str]) -> None:
    with _manager() as manager:
        _install(manager, names)
    for name in OWN_UNITS.intersection(names):
        # Debian enables them. We run our own units, and this host had no such program of the operator's.
        commands.run(["systemctl", "disable", "--now", f"{name}.service"])


def obstacle(names: Sequence[str]) -> str:
    """Why the host could not get now those that it lacks. Its own lists of packages stay as they are."""
    if not (lacking := missing(names)):
        return ""
    with _manager() as own, tempfile.TemporaryDirectory() as lists:
        if own.is_apt:
            # apt downloads as another user.
            files.set_access(lists, 0o755)
            aside = (f"Dir::State::Lists={lists}", "Dir::Cache::pkgcache=", "Dir::Cache::srcpkgcache=")
            manager = Manager([*own.words, *(f"--option={each}" for each in aside)], own.env)
            said = manager.update()
            doubtful = lacking if manager.install(lacking, "--simulate").returncode else []
            answers = {name: manager.install([name], "--simulate") for name in doubtful}
        else:
            said, answers = "", {name: own.attempt(f"--setopt=cachedir={lists}", "provides", name) for name in lacking}
    if not (failed := {name: done.stderr for name, done in answers.items() if done.returncode}):
        return ""
    complaint = _complaint(said, *failed.values())
    remedy = "Mend the source" if UNDELIVERED.search(complaint) else "Add a source that does"
    return (
        f"Its package sources do not offer {', '.join(failed)}. {remedy}, or install them yourself. "
        f"{own.words[0]} says:\n{complaint}"
    )


@contextmanager
def _manager() -> Iterator[Manager]:
    is_apt, env = shutil.which("apt-get"), {**UNATTENDED, **proxy.environment()}
    words = APT if is_apt else DNF
    if proxy.CA not in env:
        yield Manager(words, env)
        return
    with tempfile.NamedTemporaryFile() as trusted:
        # Both take one file in place of the system's. apt reads it as another user.
        paths = filter(None, (ssl.get_default_verify_paths().cafile, env.pop(proxy.CA)))
        Path(trusted.name).write_bytes(b"\n".join(Path(path).read_bytes() for path in paths))
        files.set_access(trusted.name, 0o644)
        option = "--option=Acquire::https::CaInfo" if is_apt else "--setopt=sslcacert"
        yield Manager([*words, f"{option}={trusted.name}"], env)


def _install(manager: Manager, names: Sequence[str]) -> None:
    if manager.is_apt:
        # An installation that was cut short blocks all others. If this fails, apt-get says why.
        _once_unlocked(["dpkg", "--force-confold", "--configure", "--pending"], UNATTENDED)
    pauses = list(PAUSES)
    while True:
        said, done = manager.update(), manager.install(names)
        if not done.returncode:
            return
        complaint = _complaint(said, done.stderr or done.stdout)
        if not (pauses and UNDELIVERED.search(said + done.stderr)):
            raise Failure(f"Cannot install {', '.join(names)}. {manager.words[0]} says:\n{complaint}")
        time.sleep(pauses.pop(0))


def _once_unlocked(argv: Sequence[str], env: dict[str, str]) -> subprocess.CompletedProcess[str]:
    def attempt() -> subprocess.CompletedProcess[str]:
        # apt and dnf themselves give up a transfer that stalls.
        done = commands.attempt(argv, env=env, timeout=commands.LONG_SECONDS)
        if done.returncode and (locked := LOCKED.search(done.stderr)):
            raise NotYet(locked[0])
        return done

    return wait_for(f"another program to let {argv[0]} have its lock", attempt, LOCK_SECONDS, 2)


def _complaint(*texts: str) -> str:
    return "\n".join(dict.fromkeys(line for text in texts for line in text[-2000:].splitlines() if line.strip()))
