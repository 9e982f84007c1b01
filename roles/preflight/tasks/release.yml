---
- name: Release
  ansible.builtin.import_tasks: ../../../playbooks/tasks/lock/release.yml
