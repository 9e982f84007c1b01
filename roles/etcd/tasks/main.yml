---
- name: Do what is safe without a rolling order
  become: true
  any_errors_fatal: true
  tags: [etcd]
  block:
    - name: Plan
      ansible.builtin.import_tasks: ../../../playbooks/tasks/plan.yml
      vars: {keelson_operation: cluster, keelson_role_alone: etcd}
    - name: Prepare
      ansible.builtin.import_tasks: ../../host/tasks/prepare.yml
    - name: Bootstrap
      ansible.builtin.import_tasks: bootstrap.yml
    - name: Start
      ansible.builtin.import_tasks: start.yml
    - name: Release
      ansible.builtin.import_tasks: ../../../playbooks/tasks/lock/release.yml
    - name: Report  # noqa: run-once[task]
      keelson.k8s._report:
      run_once: true
