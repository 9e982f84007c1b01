---
- name: Restart the control plane and wait until it is healthy
  keelson.k8s._step: {name: control_plane_roll}
