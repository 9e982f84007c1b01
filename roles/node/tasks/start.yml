---
- name: Start or update the kubelet, and wait until it is healthy
  keelson.k8s._step: {name: node_start}
