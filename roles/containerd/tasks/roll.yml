---
- name: Restart containerd and wait until it is healthy
  keelson.k8s._step: {name: containerd_roll}
