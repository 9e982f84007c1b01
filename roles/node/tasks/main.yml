---
- name: Do what is safe without a rolling order
  become: true
  any_errors_fatal: true
  tags: [node]
  block:
    - name: Plan
      ansible.builtin.import_tasks: ../../../playbooks/tasks/plan.yml
      vars: {keelson_operation: cluster, keelson_role_alone: node}
    - name: Prepare
      ansible.builtin.import_tasks: ../../host/tasks/prepare.yml
    - name: Network
      ansible.builtin.import_tasks: network.yml
    - name: Register
      ansible.builtin.import_tasks: register.yml
    - name: Start
      ansible.builtin.import_tasks: start.yml
    - name: Approve
      ansible.builtin.import_tasks: approve.yml
    - name: Release
      ansible.builtin.import_tasks: ../../../playbooks/tasks/lock/release.yml
    - name: Report  # noqa: run-once[task]
      keelson.k8s._report:
      run_once: true
