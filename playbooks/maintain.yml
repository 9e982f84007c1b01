---
- name: Read the inventory
  ansible.builtin.import_playbook: plays/regroup.yml

- name: Observe and decide
  hosts: "{{ ['etcd', 'kube_control_plane', 'kube_node'] | select('in', groups) | list or 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Plan
      ansible.builtin.import_tasks: tasks/plan.yml
      vars: {keelson_operation: maintain}

- name: Maintain one host at a time
  hosts: "{{ hostvars.localhost.keelson_plays.nodes_rolling | default('!all', true) }}"
  serial: 1
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Renew the lock
      ansible.builtin.import_tasks: tasks/lock/renew.yml
    - name: Drain, and run the operator's tasks
      ansible.builtin.import_tasks: tasks/maintenance/begin.yml
    - name: Renew the lock, as those may have taken long
      ansible.builtin.import_tasks: tasks/lock/renew.yml
    - name: Stop the host's servers, if it is to reboot
      keelson.k8s._step: {name: maintenance_withdraw}
      register: keelson_maintenance_withdraw
    - name: Reboot  # noqa: no-handler
      ansible.builtin.reboot:
        msg: Maintenance by keelson.k8s
        reboot_timeout: "{{ keelson_plan.hooks[inventory_hostname].reboot_timeout }}"
      when: keelson_maintenance_withdraw is changed
    - name: Check and uncordon
      ansible.builtin.import_tasks: tasks/maintenance/end.yml

- name: Release the cluster
  ansible.builtin.import_playbook: plays/release.yml

- name: Conclude
  ansible.builtin.import_playbook: plays/conclude.yml
