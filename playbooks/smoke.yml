---
- name: Read the inventory
  ansible.builtin.import_playbook: plays/regroup.yml

- name: Observe and decide
  hosts: "{{ ['kube_control_plane', 'kube_node'] | select('in', groups) | list or 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Observe
      ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: observe}
      vars:
        keelson_servers_only: true
      check_mode: true
    - name: Decide  # noqa: run-once[task]
      keelson.k8s.decide_smoke:
      run_once: true
      register: keelson_plan
    - name: Publish
      ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: publish}

- name: Prove the cluster
  hosts: "{{ hostvars.localhost.keelson_plays.smoke | default('!all', true) }}"
  gather_facts: false
  become: true
  vars:
    ansible_pipelining: true
  tasks:
    - name: Start pods, check, and clean up
      keelson.k8s.smoke:
        order: "{{ keelson_plan.order }}"
      delegate_to: "{{ keelson_plan.api }}"
      register: keelson_smoke
    - name: Summary
      keelson.k8s.conclude:
        lines: "{{ keelson_smoke.lines }}"
    - name: Stop if a check has failed
      ansible.builtin.fail:
        msg: "These checks failed: {{ keelson_smoke.failures | join(', ') }}."
      when: keelson_smoke.failures | length > 0
