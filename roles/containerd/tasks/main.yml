---
- name: Do what is safe without a rolling order
  become: true
  any_errors_fatal: true
  tags: [containerd]
  block:
    - name: Observe and decide
      ansible.builtin.import_role:
        name: keelson.k8s.preflight
      vars:
        keelson_role_alone: containerd

    - name: Prepare
      ansible.builtin.import_role: {name: keelson.k8s.host, tasks_from: prepare}

    - name: Images
      ansible.builtin.import_tasks: images.yml

    - name: Release the cluster
      ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: release}
