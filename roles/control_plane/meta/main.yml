---
galaxy_info:
  author: The keelson.k8s maintainers
  description: API server, controller manager and scheduler
  license: Apache-2.0
  min_ansible_version: "2.19"
dependencies: []
