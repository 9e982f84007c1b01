---
- name: Lock, observe, check and plan
  ansible.builtin.import_tasks: ../../../playbooks/tasks/plan.yml
  vars: {keelson_operation: cluster}
