"""Make a kubelet ask for new certificates when it next starts."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path

from .. import files, layout
from ..pki import kubeconfig


def drop(has_token: bool) -> None:
    """Without a token it asks in its own name, with its old certificate, which stays under a dated file name."""
    if not has_token:
        server = re.findall(r"https://[\w.:]+", Path(layout.KUBELET_KUBECONFIG).read_text())[0]
        user = dict.fromkeys(("client-certificate", "client-key"), os.path.realpath(layout.KUBELET_CLIENT))
        files.write(layout.BOOTSTRAP_KUBECONFIG, json.dumps(kubeconfig.of_node(server, user)).encode(), 0o600)
    for path in (layout.KUBELET_CLIENT, layout.KUBELET_SERVING):
        Path(path).unlink(missing_ok=True)
