---
- name: Do what is safe without a rolling order
  become: true
  any_errors_fatal: true
  tags: [addons]
  block:
    - name: Plan
      ansible.builtin.import_tasks: ../../../playbooks/tasks/plan.yml
      vars: {keelson_operation: cluster, keelson_role_alone: addons}
    - name: Apply
      ansible.builtin.import_tasks: apply.yml
    - name: Clear
      ansible.builtin.import_tasks: clear.yml
    - name: Release
      ansible.builtin.import_tasks: ../../../playbooks/tasks/lock/release.yml
    - name: Report  # noqa: run-once[task]
      keelson.k8s._report:
      run_once: true
