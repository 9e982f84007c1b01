---
- name: Try the external etcd
  keelson.k8s._step: {name: external_check}

- name: Install or update the command-line tools
  keelson.k8s._step: {name: tools}

- name: Start or update the control plane and the timers
  keelson.k8s._step: {name: control_plane_start}
