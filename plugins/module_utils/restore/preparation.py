"""A restore up to the proof that its backup is good. Each step takes its host's share of the plan."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from .. import files, layout, sealing
from ..backup import archive, keys, labels, stores
from ..backup.config import Binaries
from ..backup.labels import Label
from ..decoder import decode
from ..errors import Failure
from ..etcd import snapshot, storage
from ..etcd.ctl import Etcdctl, as_root
from ..host import convergence, systemd
from ..host.changes import Changes
from ..record import ETCD_PREFIX, ClusterRecord
from . import state, verification
from .state import ATTEMPT, OPENED, WORK, discard

PIECE = 8 << 20


def look(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    """The backups that this host holds or reaches, and how far its member of etcd has got."""
    found: dict[str, Any] = {"held": [], "stored": [], "store_error": "", "revision": 0}
    if order["directory"]:
        found["held"] = [asdict(label) for label in stores.Directory(Path(order["directory"])).labels()]
    if order["member"]:
        with suppress(Failure):
            found["revision"] = etcdctl(**order["member"]).status().revision
    if order["remote"]:
        try:
            convergence.converge(decode(convergence.Convergence, order["tools"]), changes)
            with _remote(order["remote"]) as remote:
                found["stored"] = [asdict(label) for label in remote.labels()]
        except Failure as error:
            found["store_error"] = str(error)
    return found


def send(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    """One piece of a backup, sealed for the host that is to open it. Empty past the end."""
    with open(order["path"], "rb") as stream:
        stream.seek(order["piece"] * PIECE)
        data = stream.read(PIECE)
    return {"sealed": sealing.seal(data, order["receiver"]) if data else ""}


def open_source(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    convergence.converge(decode(convergence.Convergence, order["tools"]), changes)
    discard(order, changes)
    files.make_directory(WORK, 0o700)
    files.make_directory(ATTEMPT, 0o700)
    opened = verification.Opened(OPENED)
    if order["path"] or order["remote"]:
        source = _obtain(order)

        def way_on(other: ClusterRecord) -> str:
            return labels.way_to_another(order["present"], other.name, order["source"]) if order["present"] else ""

        try:
            verification.open_backup(
                source,
                OPENED,
                name=order["name"],
                cluster_id=order["cluster_id"],
                identity=unsealed(order["identity"]),
                way_on=way_on,
            )
        except Failure as error:
            raise Failure(str(error).replace(str(source), order["source"], 1)) from None
        if ATTEMPT in source.parents:
            source.unlink()
    if order["survivor"]:
        # In place of the backup's snapshot, if one was opened for its keys.
        _from_survivor(Binaries(**order["survivor"]["programs"]), order["survivor"]["data_dir"])
    manifest = opened.manifest
    return {"cluster": asdict(manifest.cluster) if manifest else None, "size": opened.snapshot.stat().st_size}


def prepare(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    """All that can fail for want of a download or of space. The seed also proves the backup."""
    convergence.converge(decode(convergence.Convergence, order["converge"]), changes)
    if order["data_dir"]:
        files.require_space(order["data_dir"], order["size"] + storage.WAL_BYTES, "the restored data")
    if not order["proof"]:
        return {}
    asked, present = order["proof"], ATTEMPT / "present-keys"
    keys.write(present, {name: text.encode() for name, text in json.loads(unsealed(order["keys"]) or "{}").items()})
    wanted = decode(state.Intent, asked["intent"])
    try:
        prefix = wanted.record.fixed[ETCD_PREFIX]
        proof = verification.prove(verification.Opened(OPENED), Binaries(**asked["programs"]), present, prefix=prefix)
    except Failure as error:
        raise Failure(str(error).replace(str(OPENED / archive.SNAPSHOT), wanted.source)) from None
    bump = verification.revision_bump(proof.snapshot.revision, asked["revisions"])
    return {"intent": asdict(replace(wanted, snapshot_sha256=proof.snapshot.sha256, bump=bump))}


def etcdctl(program: str, url: str) -> Etcdctl:
    return as_root(program, [url])


def unsealed(sealed: str) -> str:
    return sealing.received(sealed).decode(errors="replace") if sealed else ""


def _obtain(order: dict[str, Any]) -> Path:
    label = Label(**order["label"]) if order["label"] else None
    if order["remote"]:
        assert label
        with _remote(order["remote"]) as remote:
            return remote.fetch(label, ATTEMPT)
    path = Path(order["path"])
    if order["in_pieces"]:
        files.require_space(ATTEMPT, path.stat().st_size, "a copy of the backup")
        with open(path) as pieces, files.replacing(ATTEMPT / "joined", 0o600) as joined:
            for piece in pieces:
                joined.write(sealing.received(piece.strip()))
        path = ATTEMPT / "joined"
    if label:
        stores.require_match(path, label)
    return path


def _from_survivor(programs: Binaries, data_dir: str) -> None:
    """Without a quorum or an API server the member serves nobody, so its pause goes unnoticed."""
    was_running = systemd.unit("etcd.service").running
    systemd.control("stop", "etcd.service")
    try:
        snapshot.from_survivor(programs.etcd, programs.etcdctl, programs.etcdutl, data_dir, OPENED / archive.SNAPSHOT)
    finally:
        if was_running:
            systemd.control("start", "etcd.service")


@contextmanager
def _remote(asked: dict[str, str]) -> Iterator[stores.Remote]:
    """The store's credentials stay in memory: a blank host has no configuration yet, and an etcd host gets none."""
    if not asked["config"]:
        raise Failure("Check mode installs no rclone on a blank host.")
    with tempfile.NamedTemporaryFile("w", dir=layout.RUNTIME, suffix=".conf") as config:
        config.write(unsealed(asked["config"]))
        config.flush()
        yield stores.Remote(asked["rclone"], config.name, asked["store"], asked["name"])
