---
- name: Replace what runs on nodes, in batches
  hosts: "{{ hostvars.localhost.keelson_plays.nodes_in_turn | default('!all', true) }}"
  serial: [1, 20%]
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Runtime
      ansible.builtin.import_role: {name: keelson.k8s.containerd, tasks_from: roll}
      tags: [containerd]
    - name: Kubelet
      ansible.builtin.import_role: {name: keelson.k8s.node, tasks_from: roll}
      tags: [node]
