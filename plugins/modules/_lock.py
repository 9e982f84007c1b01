#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: _lock
short_description: (Internal) Renew or release a run's lock on the cluster
description:
  - Not for your own plays. It may change in any release.
  - Also keeps the host's history of runs. Neither counts as a change.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  step:
    description: V(abandon) is the release of a run that was refused.
    type: str
    choices: [renew, release, abandon]
    required: true
  host:
    description: The server's name in the inventory. The action reads it.
    type: str
  claim:
    description: The run. The action fills it in.
    type: dict
"""

EXAMPLES = r"""
# Only this collection's playbooks and roles call it.
"""

from dataclasses import asdict
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.decoder import decode
from ..module_utils.host import lock


def work(params: dict[str, Any]) -> dict[str, Any]:
    mine, step = decode(lock.Lock, params["claim"]), params["step"]
    return {"lock": asdict(lock.renew(mine) if step == "renew" else lock.release(mine, refused=step == "abandon"))}


def main() -> None:
    step = {"type": "str", "choices": ["renew", "release", "abandon"], "required": True}
    module = AnsibleModule({"step": step, "host": {"type": "str"}, "claim": {"type": "dict"}})
    entry.report(module, lambda: work(module.params))


if __name__ == "__main__":
    main()
