#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: hold
short_description: Renew or release a run's hold on the cluster (internal)
description:
  - Internal to this collection's roles. Its options may change in any release.
  - Also keeps the host's history of runs. Neither counts as a change.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  step:
    description: V(let_go) is the release of a run that was refused.
    type: str
    choices: [renew, release, let_go]
    required: true
  host:
    description: The server's name in the inventory. The action reads it.
    type: str
  claim:
    description: The run. The action fills it in.
    type: dict
"""

EXAMPLES = r"""
# Only the roles and playbooks of this collection call it.
"""

from dataclasses import asdict
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.host import hold


def work(params: dict[str, Any]) -> dict[str, Any]:
    mine, step = hold.Hold.parsed(params["claim"]), params["step"]
    return {"hold": asdict(hold.renew(mine) if step == "renew" else hold.release(mine, refused=step == "let_go"))}


def main() -> None:
    step = {"type": "str", "choices": ["renew", "release", "let_go"], "required": True}
    module = AnsibleModule({"step": step, "host": {"type": "str"}, "claim": {"type": "dict"}})
    entry.report(module, lambda: work(module.params))


if __name__ == "__main__":
    main()
