---
galaxy_info:
  author: The keelson.k8s maintainers
  description: Read the hosts, check them and the inventory, and make the plan
  license: Apache-2.0
  min_ansible_version: "2.19"
dependencies: []
