---
- name: Build the cluster
  ansible.builtin.import_playbook: keelson.k8s.cluster
  tags: [kubernetes]
  vars:
    kube_cluster_name: example
    node_labels:
      example.com/site: one

- name: Put something on it
  hosts: kube_control_plane[0]
  gather_facts: false
  become: true
  module_defaults:
    group/keelson.k8s.k8s:
      kubeconfig: /etc/kubernetes/admin.conf
  tasks:
    - name: Make a namespace
      keelson.k8s.kube_apply:
        definitions:
          - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
