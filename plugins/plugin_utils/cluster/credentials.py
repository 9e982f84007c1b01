"""Whether a kubelet's certificates will do."""

from __future__ import annotations

import functools
import time
from enum import Enum

from ...module_utils import layout
from ...module_utils.pki import rings
from .spec import Cluster, Host


class Verdict(Enum):
    """Each value is the reason that a preview gives."""

    SOUND = ""
    # It can ask for new ones in its own name.
    OUTDATED = "its certificates are of an old CA"
    # It needs a token.
    VOID = "it has no valid credentials"


def of(cluster: Cluster, host: Host) -> Verdict:
    if not host.seen.enrolled:
        return Verdict.VOID
    held, authorities = host.seen.kubelet_certificates, [key.public for key in cluster.rings.get(rings.KUBERNETES, ())]
    if not (held and authorities):
        return Verdict.SOUND
    client = held[layout.KUBELET_CLIENT]
    if _end(client) <= time.time() + host.seen.clock_offset or not any(_is_issued(client, ca) for ca in authorities):
        return Verdict.VOID
    return Verdict.SOUND if all(_is_issued(each, authorities[0]) for each in held.values()) else Verdict.OUTDATED


def _end(certificate: str) -> float:
    from ...module_utils.pki import x509

    return max(
        (x509.validity(each)[1].timestamp() for each in x509.parse_certificates(certificate.encode())), default=0
    )


@functools.cache
def _is_issued(certificate: str, ca: str) -> bool:
    from ...module_utils.pki import x509

    both = x509.parse_certificates((certificate + ca).encode())
    return len(both) == 2 and x509.is_issued_by(*both)
