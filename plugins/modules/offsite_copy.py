#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: offsite_copy
short_description: Note that a backup has reached the store (internal)
description:
  - Internal to this collection's playbooks. Its options may change in any release.
  - So that C(status) knows it on any control-plane host and from any controller.
author: The keelson.k8s maintainers (!UNKNOWN)
options:
  label:
    description: The backup's label.
    type: dict
    required: true
"""

EXAMPLES = r"""
# Only the roles and playbooks of this collection call it.
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.backup import note
from ..module_utils.backup.labels import Label


def work(label: dict[str, Any]) -> dict[str, Any]:
    note.write(Label(**label).created)
    return {"changed": True}


def main() -> None:
    module = AnsibleModule({"label": {"type": "dict", "required": True}})
    entry.report(module, lambda: work(module.params["label"]))


if __name__ == "__main__":
    main()
