---
- name: Converge
  ansible.builtin.import_playbook: keelson.k8s.cluster
