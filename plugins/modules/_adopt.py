#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: _adopt
short_description: (Internal) Move a host of kubeadm or Kubespray to our units, or back
extends_documentation_fragment: keelson.k8s._step
"""

EXAMPLES = r"""
# Only this collection's playbooks and roles call it.
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.adoption import conclusion, control_planes, kubelets, preparation, runtime

FUNCTIONS = (
    *(preparation.prepare, preparation.admit, preparation.equip),
    *(kubelets.swap_kubelet, kubelets.approve_kubelet, kubelets.return_kubelet),
    *(control_planes.swap_servers, control_planes.return_servers),
    *(conclusion.put_files_back, conclusion.withdraw, conclusion.erase),
    *(conclusion.close_kubeadms_doors, conclusion.discard_way_back),
    runtime.replace_containerd,
)


def main() -> None:
    entry.carry_out(AnsibleModule(entry.STEP_OPTIONS, supports_check_mode=True), FUNCTIONS)


if __name__ == "__main__":
    main()
