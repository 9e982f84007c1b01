---
- name: Read the inventory
  ansible.builtin.import_playbook: plays/regroup.yml

- name: Observe and decide
  hosts: "{{ ['etcd', 'kube_control_plane'] | select('in', groups) | list or 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Plan
      ansible.builtin.import_tasks: tasks/plan.yml
      vars: {keelson_operation: etcd_stop, keelson_servers_only: true}

- name: Stop etcd
  hosts: "{{ hostvars.localhost.keelson_plays.member_stop | default('!all', true) }}"
  gather_facts: false
  become: true
  tasks:
    - name: Stop the member
      keelson.k8s._step: {name: member_stop}

- name: Release the cluster
  ansible.builtin.import_playbook: plays/release.yml

- name: Conclude
  ansible.builtin.import_playbook: plays/conclude.yml
