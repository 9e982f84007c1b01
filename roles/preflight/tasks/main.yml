---
- name: Observe
  ansible.builtin.import_tasks: observe.yml

- name: Decide, and let go of the cluster if the run is refused
  block:
    - name: Decide  # noqa: run-once[task]
      keelson.k8s.decide:
        role: "{{ keelson_role_alone | default(omit) }}"
      run_once: true
      register: keelson_plan

    - name: Try the way between new hosts and the others
      keelson.k8s.reach:
        targets: "{{ keelson_plan.steps.reach[inventory_hostname] }}"
      when: inventory_hostname in keelson_plan.steps.reach | default([])
      register: keelson_reach

    - name: Stop if hosts cannot reach each other  # noqa: run-once[task]
      keelson.k8s.conclude:
        findings: "{{ dict(asked | zip(asked | map('extract', hostvars, 'keelson_reach'))) }}"
      vars:
        asked: "{{ keelson_plan.steps.reach | list }}"
      when: "'reach' in keelson_plan.steps"
      run_once: true
      register: keelson_reached
  always:
    - name: Let go
      ansible.builtin.import_tasks: let_go.yml
      when: keelson_plan | default({}) is failed or keelson_reached | default({}) is failed
