---
- name: Read the inventory
  ansible.builtin.import_playbook: plays/regroup.yml

- name: Observe and decide
  hosts: "{{ ['kube_control_plane', 'kube_node'] | select('in', groups) | list or 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Plan
      ansible.builtin.import_tasks: tasks/plan.yml
      vars: {keelson_operation: smoke, keelson_servers_only: true}
      # It takes no lock.
      check_mode: true

- name: Prove the cluster
  hosts: "{{ hostvars.localhost.keelson_plays.smoke | default('!all', true) }}"
  gather_facts: false
  become: true
  tasks:
    - name: Start pods, check, and clean up
      keelson.k8s._step: {name: smoke}
      delegate_to: "{{ keelson_plan.api }}"
