#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: admin_kubeconfig
short_description: Bring the admin's or a person's kubeconfig to the controller (internal)
description:
  - Internal to this collection's roles. Its options may change in any release.
  - The host seals it, and the action of the same name opens and writes it.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  receiver:
    description: The public key to seal it for.
    type: str
    required: true
  person:
    description: For whom to issue one. Unset, it is the admin's.
    type: dict
"""

EXAMPLES = r"""
# Only the roles and playbooks of this collection call it.
"""

from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry, layout, sealing


def work(params: dict[str, Any], check: bool) -> dict[str, Any]:
    if person := params["person"]:
        from ..module_utils.pki import people

        content = people.issue(person["name"], person["lifetime"], person["key_type"], person["url"])
    else:
        content = Path(layout.ADMIN_KUBECONFIG).read_bytes()
    return {"sealed": sealing.seal(content, params["receiver"])}


def main() -> None:
    module = AnsibleModule(
        {"receiver": {"type": "str", "required": True}, "person": {"type": "dict"}}, supports_check_mode=True
    )
    entry.report(module, lambda: work(module.params, module.check_mode))


if __name__ == "__main__":
    main()
