---
- name: Read the inventory
  ansible.builtin.import_playbook: plays/regroup.yml

- name: Observe and decide
  hosts: "{{ ['etcd', 'kube_control_plane'] | select('in', groups) | list or 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Plan
      ansible.builtin.import_role: {name: keelson.k8s.etcd, tasks_from: care_plan}
      vars:
        keelson_operation: defrag

- name: Defragment etcd
  hosts: "{{ hostvars.localhost.keelson_plays.etcd_care | default('!all', true) }}"
  gather_facts: false
  become: true
  tasks:
    - name: Defragment, and hold nobody up if that fails
      block:
        - name: Compact and defragment, one member at a time
          keelson.k8s.etcd_defrag:
            order: "{{ keelson_plan.orders[inventory_hostname] }}"
          register: keelson_defrag
        - name: Summary
          keelson.k8s.conclude:
            lines: "{{ keelson_defrag.lines }}"
      always:
        - name: Release
          ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: release}
