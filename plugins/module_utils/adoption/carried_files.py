"""The files that the control plane's flags name. Our servers run as users of their own, and read copies."""

from __future__ import annotations

import hashlib
import os
import re
from dataclasses import dataclass, field

from .. import layout
from ..errors import Failure
from ..host.processes import Process
from .findings import CarriedFile

LARGEST = 16 << 20
# The kinds of file that have no field for a secret.
OPEN = re.compile(
    r"""\bkind["']?\s*:\s*["']?(Policy|(Admission|WebhookAdmission|Authentication|Authorization|PodSecurity|"""
    r"""ResourceQuota|Tracing|EgressSelector|KubeScheduler)?Configuration)\b"""
)
CLOSED = re.compile(r"PRIVATE KEY|key-?data|password|\btoken\b|\bsecret\b", re.IGNORECASE)
REFERENCE = re.compile(
    r"""(\b(?:path|kubeConfigFile|kubeconfig|certificate-authority|client-certificate|client-key|tokenFile|caBundle|"""
    r"""clientKey|clientCert|certFile|keyFile|caFile)["']?[ \t]*:[ \t]*["']?)([^\s"',}]+)"""
)
# Ours lie at the same paths.
KEPT = (layout.CA, f"{layout.KUBERNETES}/scheduler.conf", f"{layout.KUBERNETES}/controller-manager.conf")


@dataclass
class Cargo:
    # By the new name.
    contents: dict[str, bytes] = field(default_factory=dict, repr=False)
    _names: dict[str, str] = field(default_factory=dict)

    def take(self, process: Process, path: str) -> str:
        """Returns its new path. The files that it names come along."""
        source = process.on_host(path) or path
        if source not in self._names:
            if process.inside(path).stat().st_size > LARGEST:
                raise Failure(f"{path} is larger than the limit of {LARGEST >> 20} MiB for the control plane's files.")
            name = re.sub(r"^\W+|[^\w.-]", "_", os.path.basename(path), flags=re.ASCII)
            self._names[source] = f"{len(self._names)}-{name}" if name in self._names.values() else name

            def moved(found: re.Match[str]) -> str:
                other = os.path.normpath(os.path.join(os.path.dirname(path), found[2]))
                is_carried = other not in KEPT and process.inside(other).is_file()
                return found[1] + self.take(process, other) if is_carried else found[0]

            text = os.fsdecode(process.inside(path).read_bytes())
            self.contents[self._names[source]] = os.fsencode(REFERENCE.sub(moved, text))
        return f"{layout.EXTRA}/{self._names[source]}"

    def described(self) -> dict[str, CarriedFile]:
        return {
            name: CarriedFile(hashlib.sha256(content).hexdigest(), content.decode() if is_open(content) else None)
            for name, content in self.contents.items()
        }


def is_open(content: bytes) -> bool:
    """Whether it may stand in an inventory."""
    text = content.decode(errors="replace")
    is_known = OPEN.search(text) or text.startswith("-----BEGIN CERTIFICATE-----")
    return bool(is_known) and content.isascii() and not CLOSED.search(text)
