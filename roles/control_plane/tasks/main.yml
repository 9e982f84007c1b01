---
- name: Do what is safe without a rolling order
  become: true
  any_errors_fatal: true
  tags: [control_plane]
  block:
    - name: Plan
      ansible.builtin.import_tasks: ../../../playbooks/tasks/plan.yml
      vars: {keelson_operation: cluster, keelson_role_alone: control_plane}
    - name: Store
      ansible.builtin.import_tasks: store.yml
    - name: Prepare
      ansible.builtin.import_tasks: ../../host/tasks/prepare.yml
    - name: Start
      ansible.builtin.import_tasks: start.yml
    - name: Migrate
      ansible.builtin.import_tasks: migrate.yml
    - name: Release
      ansible.builtin.import_tasks: ../../../playbooks/tasks/lock/release.yml
    - name: Report  # noqa: run-once[task]
      keelson.k8s._report:
      run_once: true
