#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: observe
short_description: Read a host (internal)
description:
  - Internal to this collection's roles. Its options may change in any release.
  - Reports the system, its addresses, what is installed and what runs.
  - Given a claim, it first takes the hold, except in check mode. It reads nothing if another run has it.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  etcd_data_dir:
    description: Where etcd's data would lie.
    type: str
    required: true
  backup_directory:
    description: Where the host's backups would lie, if the run wants to know.
    type: str
    default: ""
  paths:
    description: Files that the settings expect on the host.
    type: list
    elements: str
    default: []
  claim:
    description: The run that asks, for an etcd or control-plane host.
    type: dict
  overridden:
    description: The IDs of the runs whose hold counts for nothing.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
# Only the roles and playbooks of this collection call it.
"""

from dataclasses import asdict
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.errors import Failure
from ..module_utils.host import hold, observing


def work(params: dict[str, Any], check: bool) -> dict[str, Any]:
    def read() -> dict[str, Any]:
        seen = observing.observe(params["etcd_data_dir"], params["backup_directory"], params["paths"], check)
        return {"observation": asdict(seen)}

    if not params["claim"]:
        return read()
    mine = hold.Hold.parsed(params["claim"])
    answer = hold.look(mine) if check else hold.take(mine, params["overridden"])
    try:
        return {"hold": asdict(answer), **({} if answer.state == hold.REFUSED else read())}
    except (Failure, OSError):
        # The host drops out of the run, which would never come back to release it.
        if not check:
            hold.release(mine, refused=True)
        raise


def main() -> None:
    options = {
        "etcd_data_dir": {"type": "str", "required": True},
        "backup_directory": {"type": "str", "default": ""},
        "paths": {"type": "list", "elements": "str", "default": []},
        "claim": {"type": "dict"},
        "overridden": {"type": "list", "elements": "str", "default": []},
    }
    module = AnsibleModule(options, supports_check_mode=True)
    entry.report(module, lambda: work(module.params, module.check_mode))


if __name__ == "__main__":
    main()
