---
galaxy_info:
  author: The keelson.k8s maintainers
  description: The kubelet and its way to the API
  license: Apache-2.0
  min_ansible_version: "2.19"
dependencies: []
