---
- name: Read the inventory
  ansible.builtin.import_playbook: plays/regroup.yml

- name: Observe and decide
  hosts: "{{ ['kube_control_plane'] | select('in', groups) | list or 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Plan
      ansible.builtin.import_tasks: tasks/plan.yml
      vars: {keelson_operation: kubeconfig, keelson_servers_only: true}
      # It takes no lock.
      check_mode: true

- name: Write kubeconfigs
  hosts: "{{ hostvars.localhost.keelson_plays.user_kubeconfig | default('!all', true) }}"
  gather_facts: false
  become: true
  tasks:
    - name: Issue and write them
      keelson.k8s._step: {name: user_kubeconfig}
      delegate_to: "{{ keelson_plan.api }}"
