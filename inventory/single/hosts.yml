---
# One host for everything. It runs pods because it is in kube_node too.
all:
  vars:
    ansible_user: admin
  children:
    kube_control_plane:
      hosts:
        node1: {ansible_host: 192.0.2.11}
    kube_node:
      hosts:
        node1:
