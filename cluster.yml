---
- name: Build the cluster, or make it match the inventory
  ansible.builtin.import_playbook: playbooks/cluster.yml
