---
# etcd on hosts of its own. These are not nodes.
all:
  vars:
    ansible_user: admin
  children:
    etcd:
      hosts:
        etcd1: {ansible_host: 192.0.2.5}
        etcd2: {ansible_host: 192.0.2.6}
        etcd3: {ansible_host: 192.0.2.7}
    kube_control_plane:
      hosts:
        cp1: {ansible_host: 192.0.2.11}
        cp2: {ansible_host: 192.0.2.12}
    kube_node:
      hosts:
        w1: {ansible_host: 192.0.2.21}
        w2:
          ansible_host: 192.0.2.22
          node_labels: {node-role.kubernetes.io/batch: ""}
          node_taints: ["dedicated=batch:NoSchedule"]
