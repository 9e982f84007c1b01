"""Snapshots: from a cluster or a survivor's data to a verified file, and from that file to a data directory."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from .. import commands, files
from ..errors import Failure
from ..host import accounts
from . import scratch
from .ctl import Etcdctl, Status, cause
from .storage import WAL_BYTES

TRAILER_BYTES = 32
RESTORE_MARK = "restored-from.json"


@dataclass(frozen=True)
class Snapshot:
    sha256: str
    size: int
    revision: int
    total_keys: int


@dataclass(frozen=True)
class Membership:
    """Who a restored member is. All but `name` and `peer_urls` must be the same on every member."""

    name: str
    peer_urls: Sequence[str]
    # As etcd's flag: name=url,name=url.
    initial_cluster: str
    # New for each restore, or a member with the old data could rejoin.
    token: str
    bump_revision: int = 0


def verify(etcdutl: str, path: str | Path) -> Snapshot:
    """Check the SHA-256 trailer, which `etcdutl snapshot status` ignores, and then the database's structure."""
    if not os.path.isfile(path):
        raise Failure(f"There is no snapshot file at {path}.")
    size = os.path.getsize(path)
    if size <= TRAILER_BYTES or size % 512 != TRAILER_BYTES:
        raise Failure(
            f"{path} ({size} bytes) does not end in a snapshot's checksum: it is empty, truncated, or was not "
            "made by `etcdctl snapshot save`. A copy of member/snap/db is not enough, as it lacks recent writes."
        )
    digest = hashlib.sha256()
    with open(path, "rb") as stream:
        for start in range(0, size - TRAILER_BYTES, files.CHUNK):
            digest.update(stream.read(min(files.CHUNK, size - TRAILER_BYTES - start)))
        trailer = stream.read()
    if digest.digest() != trailer:
        raise Failure(f"{path} does not match its own checksum: it is damaged or was altered.")
    digest.update(trailer)
    status = json.loads(_etcdutl(etcdutl, "status", path, "--write-out=json"))
    return Snapshot(digest.hexdigest(), size, status["revision"], status["totalKey"])


def healthy_member(ctl: Etcdctl) -> tuple[str, Status]:
    """The first endpoint that is known to hold every acknowledged write. A full quota is no obstacle."""
    problems = []
    for endpoint in ctl.endpoints:
        try:
            status = ctl.at(endpoint).status()
        except Failure as error:
            problems.append(str(error))
            continue
        if status.is_learner:
            problems.append(f"{endpoint} is a learner")
        elif any("CORRUPT" in error and str(int(status.member_id, 16)) in error for error in status.errors):
            problems.append(f"{endpoint} has the CORRUPT alarm")
        elif not ctl.at(endpoint).has_quorum():
            problems.append(f"{endpoint} answers but cannot confirm a read with a quorum")
        else:
            return endpoint, status
    raise Failure(f"No healthy etcd member to take a snapshot from: {'; '.join(problems) or 'no endpoint is given'}.")


def check_save(ctl: Etcdctl, path: str | Path, owner: str | None, group: str | None) -> tuple[str, Status]:
    """All that `save` does before it writes."""
    _check_owner(owner, group)
    if Path(path).is_dir():
        raise Failure(f"{path} is a directory. Name the snapshot's file.")
    endpoint, status = healthy_member(ctl)
    files.require_space(Path(path).parent, status.db_size, "the snapshot")
    return endpoint, status


def save(
    ctl: Etcdctl, etcdutl: str, path: str | Path, owner: str | None = None, group: str | None = None
) -> tuple[str, Snapshot]:
    """Return the endpoint used and what was saved. `path` changes only once the new snapshot is verified."""
    path = Path(path).absolute()
    endpoint, _ = check_save(ctl, path, owner, group)
    files.make_directory(path.parent, 0o700)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".saving-") as work:
        staged = Path(work, "unverified")
        ctl.at(endpoint).run("snapshot", "save", str(staged), timeout=commands.LONG_SECONDS)
        saved = verify(etcdutl, staged)
        files.set_access(staged, 0o600, owner, group)
        os.replace(staged, path)
    files.sync_directory(path.parent)
    return endpoint, saved


def restore(
    etcdutl: str,
    path: str | Path,
    data_dir: str | Path,
    membership: Membership,
    owner: str | None = None,
    group: str | None = None,
    check: bool = False,
) -> dict[str, Any]:
    """Make `data_dir` a member of a new cluster, unless this very restore has made it one already.

    All happens inside `data_dir`, which may be a mount point, and the old data moves only when the new is whole.
    """
    data_dir = Path(data_dir).absolute()
    if membership.bump_revision < 0:
        raise Failure(f"The revision bump is {membership.bump_revision}. It cannot be negative.")
    _check_owner(owner, group)
    source = verify(etcdutl, path)
    mark = json.dumps({"snapshot": source.sha256, **asdict(membership)}, indent=1, sort_keys=True) + "\n"
    before = _describe(data_dir)
    result = {"changed": before != mark, **asdict(source), "set_aside": None, "diff": {"before": before, "after": mark}}
    if before == mark:
        return result
    _require_stopped(data_dir)
    files.require_space(data_dir, source.size + WAL_BYTES, "the restored data")
    if check:
        return result
    files.make_directory(data_dir, 0o700)
    staged = data_dir / ".restoring"
    shutil.rmtree(staged, ignore_errors=True)
    try:
        unpack(etcdutl, path, staged, membership)
        files.write(staged / "member" / RESTORE_MARK, mark.encode(), 0o600)
        for entry in (data_dir, *staged.rglob("*")):
            files.set_access(entry, 0o700 if entry.is_dir() else 0o600, owner, group)
        result["set_aside"] = set_aside(data_dir)
        os.rename(staged / "member", data_dir / "member")
        files.sync_directory(data_dir)
    finally:
        shutil.rmtree(staged, ignore_errors=True)
    return result


def unpack(etcdutl: str, path: str | Path, new_dir: Path, membership: Membership) -> None:
    bump = (f"--bump-revision={membership.bump_revision}", "--mark-compacted") if membership.bump_revision else ()
    _etcdutl(
        etcdutl,
        "restore",
        path,
        f"--data-dir={new_dir}",
        f"--name={membership.name}",
        f"--initial-advertise-peer-urls={','.join(membership.peer_urls)}",
        f"--initial-cluster={membership.initial_cluster}",
        f"--initial-cluster-token={membership.token}",
        *bump,
    )


def set_aside(data_dir: str | Path) -> str | None:
    """Move a stopped member's data to a dated directory inside `data_dir`, and return where. None if there is none."""
    member = Path(data_dir, "member")
    if not member.exists():
        return None
    _require_stopped(member.parent)
    dated = time.strftime("member.set-aside-%Y%m%dT%H%M%SZ", time.gmtime())
    aside, count = member.with_name(dated), 1
    while aside.exists():
        count += 1
        aside = member.with_name(f"{dated}-{count}")
    os.rename(member, aside)
    files.sync_directory(data_dir)
    return str(aside)


def from_survivor(etcd: str, etcdctl: str, etcdutl: str, data_dir: str | Path, path: str | Path) -> Snapshot:
    """Save to `path` what a stopped member holds, with no quorum and without changing its data. Needs root.

    Its database file lags behind its log, so etcd itself replays a copy of both. That keeps the writes that the
    member has noted as committed: if it was killed rather than stopped, the very last may lack the note.
    """
    member, path = Path(data_dir, "member"), Path(path).absolute()
    if not any(member.glob("wal/*.wal")):
        raise Failure(f"{data_dir} holds no etcd log, so there is nothing to rebuild from. Choose another member.")
    _require_stopped(member.parent)
    size = sum(entry.stat().st_size for entry in member.rglob("*"))
    files.require_space(path.parent, 2 * size, "a copy of the member's data and its snapshot")
    files.make_directory(path.parent, 0o700)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".survivor-") as work:
        shutil.copytree(member, Path(work, "member"))
        with scratch.etcd(etcd, etcdctl, Path(work), "--force-new-cluster") as ctl:
            return save(ctl, etcdutl, path)[1]


def _check_owner(owner: str | None, group: str | None) -> None:
    for kind, name, look_up in (("user", owner, accounts.user_id), ("group", group, accounts.group_id)):
        if name and look_up(name) is None:
            raise Failure(f"This host has no {kind} named {name}.")


def _describe(data_dir: Path) -> str:
    mark = data_dir / "member" / RESTORE_MARK
    if mark.is_file():
        return mark.read_text(encoding="utf-8")
    return "data that no restore made\n" if mark.parent.exists() else ""


def _require_stopped(data_dir: Path) -> None:
    """A running etcd holds a lock on its database."""
    try:
        with open(data_dir / "member/snap/db", "rb") as database:
            fcntl.flock(database, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        pass
    except BlockingIOError:
        raise Failure(f"etcd is running on {data_dir}. Stop it first.") from None


def _etcdutl(etcdutl: str, verb: str, path: str | Path, *flags: str) -> str:
    done = commands.attempt([etcdutl, "snapshot", verb, os.path.abspath(path), *flags], timeout=commands.LONG_SECONDS)
    if done.returncode:
        raise Failure(f"`etcdutl snapshot {verb}` failed on {path}: {cause(done.stderr or done.stdout)}")
    return done.stdout
