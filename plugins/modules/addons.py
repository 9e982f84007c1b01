#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: addons
short_description: Apply the cluster's add-ons (internal)
version_added: 0.1.0
description:
  - Internal to this collection's roles. Use M(keelson.k8s.kube_apply) in your own plays.
  - Runs as root on one control-plane host. Removes the add-ons that are switched off, applies the others and the
    operator's own manifests and Helm releases, and waits until they work.
author: The keelson.k8s maintainers (!UNKNOWN)
attributes:
  check_mode:
    description: Lets the API server judge the objects, and changes nothing.
    support: full
  diff_mode:
    description: Shows each object, but no value of a Secret and nothing of a Helm release.
    support: full
options:
  order:
    description: What to apply, as JSON that is sealed for this host.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Apply the add-ons
  keelson.k8s.addons:
    order: "{{ sealed_order }}"
"""

RETURN = r"""
changes:
  description: One sentence for each object or release that changed.
  type: list
  elements: str
  returned: success
notes:
  description: What was left in the cluster although the inventory no longer asks for it.
  type: list
  elements: str
  returned: success
"""

import json
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry, layout, sealing
from ..module_utils.addons import applying, order
from ..module_utils.host.changes import changing


def apply(module: AnsibleModule) -> dict[str, Any]:
    opened = order.parsed(json.loads(sealing.received(module.params["order"])))
    # The Helm of a killed run may still be at work, and must not be taken for one that has died.
    with changing(module.check_mode):
        result = applying.carry_out(opened, layout.SUPER_ADMIN_KUBECONFIG, module.check_mode)
    for note in result["notes"]:
        module.warn(note)
    return result if module._diff else {**result, "diff": []}


def main() -> None:
    module = AnsibleModule(argument_spec={"order": {"type": "str", "required": True}}, supports_check_mode=True)
    entry.report(module, lambda: apply(module))


if __name__ == "__main__":
    main()
