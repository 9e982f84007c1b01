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
          register: keelson_backup

        - name: Note that a backup has left the hosts
          keelson.k8s.offsite_copy:
            label: "{{ keelson_backup.label }}"
          delegate_to: "{{ item }}"
          loop: "{{ [] if ansible_check_mode else keelson_plan.orders[inventory_hostname].witnesses }}"
          # The backup is safe by now, whatever becomes of a host.
          ignore_unreachable: true
          failed_when: false
      always:
        - name: Release
          ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: release}
