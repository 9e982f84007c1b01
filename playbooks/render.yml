---
- name: Read the inventory
  ansible.builtin.import_playbook: plays/regroup.yml

- name: Write the configuration and the manifests for review
  hosts: "{{ ['etcd', 'kube_control_plane', 'kube_node'] | select('in', groups) | list or 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Observe, leaving nothing on a blank host
      ansible.builtin.import_tasks: tasks/observe.yml
      check_mode: true
    - name: Render  # noqa: run-once[task]
      keelson.k8s._render:
      run_once: true
      become: true
      delegate_to: "{{ (groups.kube_control_plane | default([]) | select('in', ansible_play_hosts) | list + ansible_play_hosts) | first }}"
