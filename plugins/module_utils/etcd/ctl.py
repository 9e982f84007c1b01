"""etcdctl, with typed answers and readable errors."""

from __future__ import annotations

import json
import os
import re
import select
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

from .. import commands, layout
from ..errors import Failure
from ..host.part import EXTERNAL, recorded

QUICK_SECONDS = 2
LOCK_SECONDS = 60
# gRPC would take a proxy that the login's environment names.
DIRECT = {"NO_PROXY": "*"}
ALARM_NAMES = {1: "NOSPACE", 2: "CORRUPT"}


@dataclass(frozen=True)
class Status:
    member_id: str
    cluster_id: str
    # Empty while the member knows of no leader.
    leader: str
    revision: int
    raft_index: int
    db_size: int
    db_size_in_use: int
    version: str
    is_learner: bool
    errors: tuple[str, ...]


@dataclass(frozen=True)
class Member:
    id: str
    # Empty, like client_urls, until the member has started once.
    name: str
    peer_urls: tuple[str, ...]
    client_urls: tuple[str, ...]
    is_learner: bool


@dataclass(frozen=True)
class Alarm:
    member_id: str
    kind: str


@dataclass(frozen=True)
class Etcdctl:
    program: str
    endpoints: Sequence[str]
    ca: str | None = None
    cert: str | None = None
    key: str | None = None

    def at(self, *endpoints: str) -> Etcdctl:
        return replace(self, endpoints=endpoints)

    def status(self) -> Status:
        """What the first endpoint says of itself. Needs no quorum."""
        status = self.at(self.endpoints[0])._ask("endpoint", "status", timeout=QUICK_SECONDS)[0]["Status"]
        return Status(
            member_id=f"{status['header']['member_id']:x}",
            cluster_id=f"{status['header']['cluster_id']:x}",
            leader=f"{status['leader']:x}" if status.get("leader") else "",
            revision=status["header"].get("revision", 0),
            raft_index=status.get("raftIndex", 0),
            db_size=status.get("dbSize", 0),
            db_size_in_use=status.get("dbSizeInUse", 0),
            version=status["version"],
            is_learner=status.get("isLearner", False),
            errors=tuple(error.strip() for error in status.get("errors", ())),
        )

    def members(self) -> list[Member]:
        return [
            Member(
                id=f"{member['ID']:x}",
                name=member.get("name", ""),
                peer_urls=tuple(member.get("peerURLs", ())),
                client_urls=tuple(member.get("clientURLs", ())),
                is_learner=member.get("isLearner", False),
            )
            for member in self._ask("member", "list")["members"]
        ]

    def has_quorum(self) -> bool:
        """Whether a linearizable read succeeds. Unlike `endpoint health`, that works under a full quota."""
        try:
            self.run("get", "health", "--consistency=l", "--keys-only", timeout=QUICK_SECONDS)
        except Failure:
            return False
        return True

    def alarms(self) -> list[Alarm]:
        """Needs a quorum; `status().errors` names the same alarms without one."""
        return [
            Alarm(f"{alarm.get('memberID', 0):x}", ALARM_NAMES.get(alarm["alarm"], str(alarm["alarm"])))
            for alarm in self._ask("alarm", "list").get("alarms", ())
        ]

    @contextmanager
    def locked(self, name: str, timeout: float) -> Iterator[None]:
        """etcdctl holds the lock until it is told to end. If it is killed, the lock lapses."""
        self.run("get", "health", "--keys-only", timeout=QUICK_SECONDS)
        argv = self._argv(10, "lock", f"--ttl={LOCK_SECONDS}", name)
        pipe = subprocess.PIPE
        with subprocess.Popen(argv, stdout=pipe, stderr=pipe, text=True, env={**os.environ, **DIRECT}) as holder:
            assert holder.stdout
            try:
                if has_lock := select.select([holder.stdout], [], [], timeout)[0] and holder.stdout.readline():
                    yield
            finally:
                holder.terminate()
                with suppress(subprocess.TimeoutExpired):
                    holder.wait(QUICK_SECONDS)
                holder.kill()
            if not has_lock:
                raise Failure(f"No lock {name} within {timeout:.0f} s: {cause(holder.communicate()[1])}")

    def run(self, *args: str, timeout: float = 10) -> str:
        done = commands.attempt(self._argv(timeout, *args), env=DIRECT, timeout=timeout + 10)
        if done.returncode:
            verb = " ".join([os.path.basename(self.program), *args[:2]])
            raise Failure(f"`{verb}` failed at {','.join(self.endpoints)}: {cause(done.stderr or done.stdout)}")
        return done.stdout

    def _argv(self, timeout: float, *args: str) -> list[str]:
        access = {"cacert": self.ca, "cert": self.cert, "key": self.key}
        flags = {
            "endpoints": ",".join(self.endpoints),
            "dial-timeout": f"{min(timeout, QUICK_SECONDS)}s",
            "command-timeout": f"{timeout}s",
            **{name: path for name, path in access.items() if path},
        }
        # etcdctl refuses a flag whose variable is set too, as it is in many operators' profiles, even if empty.
        for name in (*flags, "write-out"):
            os.environ.pop(f"ETCDCTL_{name.upper().replace('-', '_')}", None)
        return [self.program, *(f"--{name}={value}" for name, value in flags.items()), *args]

    def _ask(self, *args: str, timeout: float = 5) -> Any:
        return json.loads(self.run(*args, "--write-out=json", timeout=timeout))


def as_root(program: str, endpoints: Sequence[str]) -> Etcdctl:
    """With the credentials that root has on an etcd or control-plane host."""
    return Etcdctl(program, endpoints, *(external_credentials() or layout.ETCD_CREDENTIALS))


def external_credentials() -> list[str]:
    server = recorded("kube-apiserver")
    return list(server.facts.get(EXTERNAL, ())) if server else []


def cause(log: str) -> str:
    """Why an etcd program failed. It often prints only "deadline exceeded", and logs the reason as JSON."""
    plain, logged = [], ""
    for line in filter(None, map(str.strip, log.splitlines())):
        try:
            entry = json.loads(line)
            if entry["level"] in ("fatal", "panic"):
                plain.append(": ".join(filter(None, (entry["msg"], entry.get("error")))))
            logged = entry.get("error", logged)
        except (ValueError, KeyError, TypeError):
            plain.append(line.removeprefix("Error: "))
    logged = re.sub(r'^.*desc = "?(transport: )?|"$', "", logged)
    said = "; ".join(plain[:3])
    return (said if logged in said else f"{said} ({logged})" if said else logged)[:1000] or "it gave no reason"
