---
galaxy_info:
  author: The keelson.k8s maintainers
  description: The members of etcd
  license: Apache-2.0
  min_ansible_version: "2.19"
dependencies: []
