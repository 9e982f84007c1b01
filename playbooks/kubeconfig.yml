---
- name: Read the inventory
  ansible.builtin.import_playbook: plays/regroup.yml

- name: Observe and decide
  hosts: "{{ ['kube_control_plane'] | select('in', groups) | list or 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Observe
      ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: observe}
      vars:
        keelson_servers_only: true
      check_mode: true
    - name: Decide  # noqa: run-once[task]
      keelson.k8s.decide_kubeconfig:
      run_once: true
      register: keelson_plan
    - name: Publish
      ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: publish}
    - name: Do not fail for hosts that are not needed
      ansible.builtin.meta: clear_host_errors

- name: Write a kubeconfig
  hosts: "{{ hostvars.localhost.keelson_plays.kubeconfig | default('!all', true) }}"
  gather_facts: false
  become: true
  vars:
    ansible_pipelining: true
  tasks:
    - name: Issue and write it
      keelson.k8s.admin_kubeconfig:
        order: "{{ keelson_plan.order }}"
      delegate_to: "{{ keelson_plan.api }}"
      register: keelson_kubeconfig
    - name: Summary
      keelson.k8s.conclude:
        lines: ["Kubeconfig: {{ keelson_kubeconfig.path }}, context {{ keelson_kubeconfig.context }}"]
