---
- name: Observe
  ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: observe}

- name: Decide, and let go of the cluster if the run is refused
  block:
    - name: Decide  # noqa: run-once[task]
      keelson.k8s.decide_rotation:
        rotating: "{{ keelson_rotating }}"
        first: "{{ keelson_first_round is defined }}"
      run_once: true
      register: keelson_plan
  always:
    - name: Let go
      ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: let_go}
      when: keelson_plan | default({}) is failed

- name: Publish
  ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: publish}
