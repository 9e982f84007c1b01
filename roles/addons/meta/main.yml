---
galaxy_info:
  author: The keelson.k8s maintainers
  description: kube-proxy, the network, DNS and the other add-ons
  license: Apache-2.0
  min_ansible_version: "2.19"
dependencies: []
