#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: reading
short_description: Read a host for the status report (internal)
description:
  - Internal to this collection's playbooks. Its options may change in any release.
  - Changes nothing, and waits for no other run.
author: The keelson.k8s maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
# Only the roles and playbooks of this collection call it.
"""

from dataclasses import asdict

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry
from ..module_utils.care import reading


def main() -> None:
    entry.report(AnsibleModule({}, supports_check_mode=True), lambda: {"reading": asdict(reading.read())})


if __name__ == "__main__":
    main()
