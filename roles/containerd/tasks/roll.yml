---
- name: Replace the containerd that the host was adopted with
  keelson.k8s._step: {name: runtime_takeover}

- name: Restart containerd and wait until it is healthy
  keelson.k8s._step: {name: containerd_roll}
