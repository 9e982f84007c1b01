"""Put a part's files, certificates and kernel settings in place, and roll them back."""

from __future__ import annotations

import base64
import os
from pathlib import Path

from .. import files, sealing
from ..pki import certificate
from . import drift, kernel, ledger
from .changes import Changes
from .part import OUTPUT, File, Part, recorded


class Placement:
    def __init__(self, part: Part) -> None:
        self.part = part
        self.former = recorded(part.name) or Part(part.name)
        self.files = drift.differing_files(part)
        self.certificates = drift.due_certificates(part)
        kept = {*(file.path for file in part.files), part.facts.get(OUTPUT)}
        had = [*(file.path for file in self.former.files), self.former.facts.get(OUTPUT)]
        self.dropped = [path for path in had if path and path not in kept and os.path.exists(path)]
        issued = [path for each, _ in self.certificates for path in (each.path, each.key_path) if path]
        self.paths = [*(file.path for file in self.files), *issued, *self.dropped]
        self._before = {path: (Path(path).read_bytes(), os.stat(path)) for path in self.paths if os.path.isfile(path)}
        # A file whose owner or mode alone is set right gives no cause for a restart.
        same = {
            file.path for file in self.files if file.path in self._before and files.sha256(file.path) == file.digest
        }
        self.rewritten = set(self.paths) - same

    def carry_out(self, changes: Changes) -> None:
        for name in kernel.missing_modules(self.part.kernel_modules):
            if changes.make(f"load the module {name}"):
                kernel.load(name)
        for key in kernel.differing_sysctls(self.part.sysctls):
            if changes.make(f"set {key}"):
                kernel.set_sysctl(key, self.part.sysctls[key])
        for key in sorted(self.former.sysctls.keys() - self.part.sysctls.keys()):
            if key in kernel.original_sysctls() and changes.make(f"set {key} back"):
                kernel.restore_sysctl(key)
        minimums = self.part.facts.get(kernel.MINIMUMS, {})
        for key in kernel.sysctls_below(minimums):
            if changes.make(f"raise {key}"):
                kernel.set_sysctl(key, str(minimums[key]))
        for directory in drift.directories(self.part):
            if changes.make(f"make {directory.path}"):
                files.make_directory(directory.path, directory.mode)
                files.set_access(directory.path, directory.mode, directory.owner, directory.group)
        for request, reasons in self.certificates:
            if changes.make(f"issue {request.path}: {'; '.join(reasons)}"):
                certificate.ensure(request)
        for file in self.files:
            if not file.secret and not file.mode & 0o100:
                changes.diffs.append(self._diff(file))
            if changes.make(f"write {file.path}"):
                if file.path not in {each.path for each in self.former.files}:
                    ledger.take_over(file.path)
                write(file)
        unlinked = [link for link in self.former.links if link not in self.part.links and drift.is_our_link(link)]
        for path in (*self.dropped, *unlinked):
            if changes.make(f"remove {path}"):
                ledger.give_back(path)
        make_links(self.part, changes)

    def roll_back(self) -> None:
        for path in self.paths:
            if path in self._before:
                content, status = self._before[path]
                with files.replacing(path, status.st_mode & 0o7777) as stream:
                    stream.write(content)
                    os.fchown(stream.fileno(), status.st_uid, status.st_gid)
            else:
                Path(path).unlink(missing_ok=True)

    def _diff(self, file: File) -> dict[str, str]:
        before = self._before[file.path][0] if file.path in self._before else b""
        return {
            "before_header": file.path,
            "after_header": file.path,
            "before": before.decode(errors="replace"),
            "after": base64.b64decode(file.data).decode(errors="replace"),
        }


def make_links(part: Part, changes: Changes) -> None:
    for link in drift.links(part):
        if changes.make(f"link {link}"):
            Path(link).unlink(missing_ok=True)
            ledger.note(ledger.PATHS, [link])
            files.make_directory(os.path.dirname(link))
            os.symlink(part.links[link], link)


def content_of(file: File) -> bytes:
    return sealing.received(file.data) if file.secret else base64.b64decode(file.data)


def write(file: File) -> None:
    files.write(file.path, content_of(file), file.mode, file.owner, file.group)
