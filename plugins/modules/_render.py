#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: _render
short_description: (Internal) Write the hosts' configuration and the manifests to a directory
description:
  - Not for your own plays. It may change in any release.
  - The controller writes the files. One host downloads, builds and patches the manifests, and keeps nothing.
  - Without options it makes a key in memory, which is good for one order.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  ticket:
    description: Names that key.
    type: str
  order:
    description: The add-ons, as JSON that is sealed for that key.
    type: str
  downloads:
    description: Where to get kubectl and Helm, if the host lacks them.
    type: dict
"""

EXAMPLES = r"""
# Only this collection's playbooks and roles call it.
"""

import json
import tempfile
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry, sealing
from ..module_utils.addons import order, review
from ..module_utils.decoder import decode
from ..module_utils.host.part import Download

KEYS = "/run"


def work(params: dict[str, Any]) -> dict[str, Any]:
    if not params["order"]:
        # Not the host's transport key, which a blank host lacks.
        key = sealing.new_key()
        with tempfile.NamedTemporaryFile("w", prefix="keelson-render-", dir=KEYS, delete=False) as stream:
            stream.write(str(key))
        return {"ticket": Path(stream.name).name, "receiver": sealing.public(key)}
    kept = Path(KEYS, params["ticket"])
    key = int(kept.read_text())
    kept.unlink()
    opened = decode(order.AddonPlan, json.loads(sealing.unseal(params["order"], key)))
    with review.equipped(opened, {name: Download(**each) for name, each in params["downloads"].items()}) as equipped:
        # As one text, which Ansible need not walk.
        return {"manifests": json.dumps(review.manifests(equipped))}


def main() -> None:
    options = {"ticket": {"type": "str"}, "order": {"type": "str"}, "downloads": {"type": "dict"}}
    module = AnsibleModule(options, required_together=[tuple(options)], supports_check_mode=True)
    entry.report(module, lambda: work(module.params))


if __name__ == "__main__":
    main()
