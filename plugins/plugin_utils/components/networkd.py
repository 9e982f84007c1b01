"""What keeps systemd-networkd, and so netplan, off the pod network."""

from __future__ import annotations

from ...module_utils.host.part import Part
from ..cluster.spec import Host
from . import formats
from .host import POD_INTERFACES

# The first file that matches an interface counts, and netplan's begin with 10.
UNMANAGED = "/etc/systemd/network/05-keelson.network"
# Otherwise each start of it removes the routes and rules that the pod network has made.
FOREIGN = "/etc/systemd/networkd.conf.d/90-keelson.conf"


def parts(host: Host) -> list[Part]:
    """networkd reads them when it next starts. A restart of ours could cost the host its way in."""
    if not (host.is_node and ("systemd-networkd" in host.seen.beside or host.part("networkd").digest)):
        return []
    texts = {
        UNMANAGED: f"[Match]\nName={' '.join(POD_INTERFACES)}\n\n[Link]\nUnmanaged=yes\n",
        FOREIGN: "[Network]\nManageForeignRoutes=no\nManageForeignRoutingPolicyRules=no\n",
    }
    return [Part("networkd", files=[formats.file(path, formats.NOTICE + text) for path, text in texts.items()])]
