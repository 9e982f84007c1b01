---
- name: Back up etcd and the cluster's keys
  ansible.builtin.import_playbook: playbooks/etcd_backup.yml
