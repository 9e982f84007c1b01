---
- name: Read the inventory
  ansible.builtin.import_playbook: plays/regroup.yml

- name: Gather all that the cluster needs into one directory
  hosts: "{{ ['etcd', 'kube_control_plane', 'kube_node'] | select('in', groups) | list or 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Learn the hosts' architectures and versions, leaving nothing on them
      ansible.builtin.import_tasks: tasks/observe.yml
      check_mode: true
      when: bundle_architectures | default([], true) | length == 0
    - name: Gather  # noqa: run-once[task]
      keelson.k8s._bundle:
      run_once: true
