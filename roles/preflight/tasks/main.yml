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

    - name: Try the way to other hosts, and to what has to be fetched
      keelson.k8s.reach:
        targets: "{{ keelson_plan.steps.reach[inventory_hostname] | default([]) }}"
        supplies: "{{ keelson_plan.steps.obtain[inventory_hostname] | default(omit) }}"
      become: true
      when: inventory_hostname in keelson_plan.steps.ask | default([])
      register: keelson_reach

    - name: Stop if one is barred  # noqa: run-once[task]
      keelson.k8s.conclude:
        findings: "{{ dict(asked | zip(asked | map('extract', hostvars, 'keelson_reach'))) }}"
      vars:
        asked: "{{ keelson_plan.steps.ask | list }}"
      when: "'ask' in keelson_plan.steps"
      run_once: true
      register: keelson_reached
  always:
    - name: Let go
      ansible.builtin.import_tasks: let_go.yml
      when: keelson_plan | default({}) is failed or keelson_reached | default({}) is failed
