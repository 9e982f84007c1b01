---
galaxy_info:
  author: The keelson.k8s maintainers
  description: Packages, accounts and kernel settings for Kubernetes
  license: Apache-2.0
  min_ansible_version: "2.19"
dependencies: []
