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
        keelson_operation: stop

- name: Stop etcd
  hosts: "{{ hostvars.localhost.keelson_plays.etcd_care | default('!all', true) }}"
  gather_facts: false
  become: true
  tasks:
    - name: Stop the member
      keelson.k8s.etcd_switch:
        step: stop
        order: "{{ keelson_plan.orders[inventory_hostname] }}"

- name: Release the cluster
  ansible.builtin.import_playbook: plays/release.yml
