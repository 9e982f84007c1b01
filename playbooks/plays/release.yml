---
- name: Release the cluster
  hosts: "{{ ['etcd', 'kube_control_plane', 'kube_node'] | select('in', groups) | list or 'localhost' }}"
  gather_facts: false
  tags: [always]
  tasks:
    - name: Release
      ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: release}
