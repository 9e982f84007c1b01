---
- name: Do what is safe without a rolling order
  become: true
  any_errors_fatal: true
  tags: [node]
  block:
    - name: Observe and decide
      ansible.builtin.import_role:
        name: keelson.k8s.preflight
      vars:
        keelson_role_alone: node

    - name: Prepare
      ansible.builtin.import_role: {name: keelson.k8s.host, tasks_from: prepare}

    - name: Network
      ansible.builtin.import_tasks: network.yml

    - name: Register
      ansible.builtin.import_tasks: register.yml

    - name: Start
      ansible.builtin.import_tasks: start.yml

    - name: Approve
      ansible.builtin.import_tasks: approve.yml

    - name: Release the cluster
      ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: release}
