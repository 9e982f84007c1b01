"""Where backups are kept. A store offers a backup only if its label and all its bytes are there."""

from __future__ import annotations

import json
import os
import re
import secrets
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .. import commands, files, proxy
from ..errors import Failure
from . import labels
from .config import Config
from .labels import SUFFIX, Label

RCLONE_NOT_FOUND = 3
RCLONE_PATIENCE = ("--retries=1", "--low-level-retries=3", "--contimeout=15s", "--timeout=2m")
MOST_LABEL_BYTES = 1 << 20


@dataclass(frozen=True)
class Directory:
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def labels(self) -> list[Label]:
        sizes = {}
        for entry in self.path.glob("etcd-*"):
            with suppress(FileNotFoundError):
                sizes[entry.name] = entry.stat().st_size
        return _complete(sizes, self.path)

    def add(self, source: Path, label: Label) -> None:
        """Move `source`, which lies on the same file system, into the store."""
        require_match(source, label)
        files.make_secret_directory(self.path)
        source.chmod(0o600)
        # Here the label comes first: a run killed in between leaves no large file that retention cannot see.
        files.write(self.path / f"{label.file}{SUFFIX}", label.dumps(), 0o600)
        os.replace(source, self.path / label.file)
        files.sync_directory(self.path)

    def remove(self, label: Label) -> None:
        for name in (label.file, f"{label.file}{SUFFIX}"):
            (self.path / name).unlink(missing_ok=True)


@dataclass(frozen=True)
class Remote:
    rclone: str
    rclone_config: str
    # NAME:PATH, as the operator gave it.
    store: str
    cluster_name: str

    @classmethod
    def of(cls, config: Config, cluster_name: str) -> Remote:
        return cls(config.programs.rclone, config.rclone_config, config.store, cluster_name)

    def __str__(self) -> str:
        separator = "" if self.store.endswith((":", "/")) else "/"
        return f"{self.store}{separator}backups/etcd/{self.cluster_name}"

    def labels(self) -> list[Label]:
        listing = self._run("lsjson", "--files-only", "--no-modtime", "--no-mimetype", str(self), may_miss=True)
        sizes = {entry["Name"]: entry["Size"] for entry in json.loads(listing or "[]")}
        if not sizes:
            return []
        with tempfile.TemporaryDirectory() as copies:
            wanted = (f"--include=/etcd-*{SUFFIX}", f"--max-size={MOST_LABEL_BYTES}B", "--max-depth=1")
            # Another host's retention may remove a label between rclone's listing and its read.
            self._run("copy", "--retries=5", *wanted, str(self), copies)
            return _complete(sizes, Path(copies))

    def add(self, source: Path, label: Label) -> None:
        """Upload, read back, and only then label."""
        target = f"{self}/{label.file}"
        try:
            self._run("copyto", str(source.absolute()), target, timeout=6 * commands.LONG_SECONDS)
            if not self._run("hashsum", "sha256", "--download", target, timeout=6 * commands.LONG_SECONDS).startswith(
                label.sha256
            ):
                raise Failure(f"{target} reads back differently from what was sent.")
        except Failure:
            with suppress(Failure):
                self._run("deletefile", target)
            raise
        self._run("rcat", f"{target}{SUFFIX}", stdin=label.dumps().decode())

    def fetch(self, label: Label, directory: Path) -> Path:
        files.require_space(directory, label.size, "the downloaded backup")
        files.make_directory(directory, 0o700)
        with tempfile.TemporaryDirectory(dir=directory, prefix=".fetching-") as work:
            staged = Path(work, label.file).absolute()
            self._run("copyto", f"{self}/{label.file}", str(staged), timeout=6 * commands.LONG_SECONDS)
            require_match(staged, label)
            staged.chmod(0o600)
            return staged.replace(directory / label.file)

    def remove(self, label: Label) -> None:
        for name in (label.file, f"{label.file}{SUFFIX}"):
            try:
                self._run("deletefile", f"{self}/{name}")
            except Failure:
                # Hosts prune at the same time, and each back end has its own way to say that a file is gone.
                if name in self._run("lsf", str(self)).splitlines():
                    raise

    def try_out(self) -> list[str]:
        """With a small file, all that a backup does. Returns what would only hinder retention."""
        text = secrets.token_hex(8)
        target = f"{self}/trial-{text}"
        with tempfile.NamedTemporaryFile("w") as source:
            print(text, file=source, flush=True)
            self._run("copyto", source.name, target)
        try:
            if self._run("cat", target).strip() != text:
                raise Failure(f"{target} reads back differently from what was sent.")
            self._run("lsf", "--max-depth=1", str(self))
        finally:
            try:
                self._run("deletefile", target)
                cautions = []
            except Failure as error:
                cautions = [f"Old backups will stay in the store, as does {target}. {error}"]
        return cautions

    def _defaults(self) -> list[str]:
        """rclone would try to create the bucket, which a key for one bucket may not. A flag outranks the remote's."""
        text = Path(self.rclone_config).read_text(errors="replace")
        return [] if re.search(r"(?m)^\s*no_check_bucket\s*=", text) else ["--s3-no-check-bucket"]

    def _run(self, *args: str, stdin: str = "", may_miss: bool = False, timeout: float = 600) -> str:
        if not os.path.isfile(self.rclone_config):
            raise Failure(f"{self.rclone_config} is missing. It must define the remote of {self.store}.")
        flags = [f"--config={self.rclone_config}", "--ask-password=false", *RCLONE_PATIENCE, *self._defaults()]
        argv = [self.rclone, *flags, *args]
        done = commands.attempt(argv, stdin=stdin, env=proxy.environment(), timeout=timeout)
        if may_miss and done.returncode == RCLONE_NOT_FOUND:
            return ""
        if done.returncode:
            last_line = done.stderr.strip().rpartition("\n")[2]
            raise Failure(f"`rclone {args[0]}` failed on {self}: {last_line[-1000:]}")
        return done.stdout


def prune(store: Directory, fresh: Label, keep: int, keep_days: int) -> list[str]:
    """Apply retention, provided that the store offers `fresh`. Return the names removed."""
    held = store.labels()
    gone = labels.expired(held, fresh, keep, keep_days) if fresh in held else []
    for label in gone:
        store.remove(label)
    return [label.file for label in gone]


def require_match(path: Path, label: Label) -> None:
    if files.sha256(path) != label.sha256:
        raise Failure(f"{label.file} does not match the digest in its label: it is truncated, damaged or was altered.")


def _complete(sizes: Mapping[str, int], label_directory: Path) -> list[Label]:
    found = []
    for file, size in sizes.items():
        if labels.FILE.fullmatch(file):
            with suppress(FileNotFoundError), open(label_directory / f"{file}{SUFFIX}", "rb") as stream:
                label = labels.parse(file, stream.read(MOST_LABEL_BYTES))
                if label and label.size == size:
                    found.append(label)
    return sorted(found, key=lambda label: label.rank)
