#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: _observe
short_description: (Internal) Read a host
description:
  - Not for your own plays. It may change in any release.
  - Reports the system, its addresses, what is installed and what runs.
  - Given a claim, it first takes the lock, except in check mode. It reads nothing if another run has it.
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
    description: The IDs of the runs whose lock counts for nothing.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
# Only this collection's playbooks and roles call it.
"""

from dataclasses import asdict
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.decoder import decode
from ..module_utils.errors import Failure
from ..module_utils.host import lock, observer


def work(params: dict[str, Any], check: bool) -> dict[str, Any]:
    def read() -> dict[str, Any]:
        seen = observer.observe(params["etcd_data_dir"], params["backup_directory"], params["paths"], check)
        return {"observation": asdict(seen)}

    if not params["claim"]:
        return read()
    mine = decode(lock.Lock, params["claim"])
    answer = lock.look(mine) if check else lock.take(mine, params["overridden"])
    try:
        return {"lock": asdict(answer), **({} if answer.state == lock.REFUSED else read())}
    except (Failure, OSError):
        # The host drops out of the run, which would never come back to release it.
        if not check:
            lock.release(mine, refused=True)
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
