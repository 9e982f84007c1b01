---
- name: Replace what runs on nodes, in batches
  hosts: "{{ hostvars.localhost.keelson_plays.nodes_in_turn | default('!all', true) }}"
  serial: "{{ hostvars.localhost.keelson_plays.node_batches | default([1, '20%']) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Renew the hold
      ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: renew}
      tags: [always]
    - name: Drain, for a new minor version
      ansible.builtin.import_role: {name: keelson.k8s.node, tasks_from: turn_begin}
      tags: [node]
    - name: Runtime
      ansible.builtin.import_role: {name: keelson.k8s.containerd, tasks_from: roll}
      tags: [containerd]
    - name: Kubelet
      ansible.builtin.import_role: {name: keelson.k8s.node, tasks_from: roll}
      tags: [node]
    - name: Check and uncordon
      ansible.builtin.import_role: {name: keelson.k8s.node, tasks_from: turn_end}
      tags: [node]
