---
- name: Release the cluster
  hosts: "{{ ['etcd', 'kube_control_plane', 'kube_node'] | select('in', groups) | list or 'localhost' }}"
  gather_facts: false
  tags: [always]
  tasks:
    - name: Release
      ansible.builtin.import_tasks: ../tasks/lock/release.yml
