---
- name: Read the inventory
  ansible.builtin.import_playbook: plays/regroup.yml

- name: Observe and decide
  hosts: "{{ ['etcd', 'kube_control_plane', 'kube_node'] | select('in', groups) | list or 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Plan
      ansible.builtin.import_tasks: tasks/plan.yml
      vars: {keelson_operation: reset}

- name: Leave a way back
  hosts: "{{ hostvars.localhost.keelson_plays.reset_backup | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Back up on the host, before the reset
      keelson.k8s._step: {name: reset_backup}

- name: Clean the hosts
  ansible.builtin.import_playbook: plays/clean.yml

- name: Release the cluster
  ansible.builtin.import_playbook: plays/release.yml

- name: Conclude
  ansible.builtin.import_playbook: plays/conclude.yml
