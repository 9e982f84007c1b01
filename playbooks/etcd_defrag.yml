---
- name: Read the inventory
  ansible.builtin.import_playbook: plays/regroup.yml

- name: Observe and decide
  hosts: "{{ ['etcd', 'kube_control_plane'] | select('in', groups) | list or 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Plan
      ansible.builtin.import_tasks: tasks/plan.yml
      vars: {keelson_operation: etcd_defrag, keelson_servers_only: true}

- name: Defragment etcd
  hosts: "{{ hostvars.localhost.keelson_plays.defrag | default('!all', true) }}"
  gather_facts: false
  become: true
  tasks:
    - name: Defragment, and hold nobody up if that fails
      block:
        - name: Compact and defragment, one member at a time
          keelson.k8s._step: {name: defrag}
      always:
        - name: Release
          ansible.builtin.import_tasks: tasks/lock/release.yml
