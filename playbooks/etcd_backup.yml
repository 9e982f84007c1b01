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
        keelson_operation: backup

- name: Back up etcd and the cluster's keys
  hosts: "{{ hostvars.localhost.keelson_plays.etcd_care | default('!all', true) }}"
  gather_facts: false
  become: true
  tasks:
    - name: Back up, and hold nobody up if that fails
      block:
        - name: Make, verify and store the backup
          keelson.k8s.etcd_backup:
            order: "{{ keelson_plan.orders[inventory_hostname] }}"
      always:
        - name: Release
          ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: release}
