---
# Three control-plane hosts, which also run etcd, and two workers.
all:
  vars:
    ansible_user: admin
  children:
    kube_control_plane:
      hosts:
        cp1: {ansible_host: 192.0.2.11}
        cp2: {ansible_host: 192.0.2.12}
        cp3: {ansible_host: 192.0.2.13}
    kube_node:
      hosts:
        w1: {ansible_host: 192.0.2.21}
        w2: {ansible_host: 192.0.2.22}
