---
- name: Do what is safe without a rolling order
  become: true
  any_errors_fatal: true
  tags: [control_plane]
  block:
    - name: Observe and decide
      ansible.builtin.import_role:
        name: keelson.k8s.preflight
      vars:
        keelson_role_alone: control_plane

    - name: Prepare
      ansible.builtin.import_role: {name: keelson.k8s.host, tasks_from: prepare}

    - name: Start
      ansible.builtin.import_tasks: start.yml

    - name: Migrate
      ansible.builtin.import_tasks: migrate.yml

    - name: Release the cluster
      ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: release}
