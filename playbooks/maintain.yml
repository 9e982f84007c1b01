---
- name: Read the inventory
  ansible.builtin.import_playbook: plays/regroup.yml

- name: Observe and decide
  hosts: "{{ ['etcd', 'kube_control_plane', 'kube_node'] | select('in', groups) | list or 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Plan
      ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: decide_hosts}
      vars:
        keelson_operation: maintain

- name: Maintain one host at a time
  hosts: "{{ hostvars.localhost.keelson_plays.turn | default('!all', true) }}"
  serial: 1
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Renew the hold
      ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: renew}
    - name: Drain, and run the operator's tasks
      ansible.builtin.import_role: {name: keelson.k8s.node, tasks_from: turn_begin}
    - name: Reboot
      ansible.builtin.import_role: {name: keelson.k8s.node, tasks_from: turn_reboot}
    - name: Check and uncordon
      ansible.builtin.import_role: {name: keelson.k8s.node, tasks_from: turn_end}

- name: Release the cluster
  ansible.builtin.import_playbook: plays/release.yml

- name: Conclude
  ansible.builtin.import_playbook: plays/conclude.yml
