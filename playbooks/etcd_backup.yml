---
- name: Read the inventory
  ansible.builtin.import_playbook: plays/regroup.yml

- name: Observe and decide
  hosts: "{{ ['etcd', 'kube_control_plane'] | select('in', groups) | list or 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Plan
      ansible.builtin.import_tasks: tasks/plan.yml
      vars: {keelson_operation: etcd_backup, keelson_servers_only: true}

- name: Back up etcd and the cluster's keys
  hosts: "{{ hostvars.localhost.keelson_plays.backup | default('!all', true) }}"
  gather_facts: false
  become: true
  tasks:
    - name: Back up, and hold nobody up if that fails
      block:
        - name: Make, verify and store the backup
          keelson.k8s._step: {name: backup}
          register: keelson_backup

        - name: Note that a backup has left the hosts
          keelson.k8s._step: {name: backup_offsite}
          delegate_to: "{{ item }}"
          loop: "{{ keelson_plan.witnesses }}"
          # The backup is safe by now, whatever becomes of a host.
          ignore_unreachable: true
          failed_when: false
      always:
        - name: Release
          ansible.builtin.import_tasks: tasks/lock/release.yml
