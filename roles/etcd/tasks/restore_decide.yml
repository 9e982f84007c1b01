---
- name: Decide, and let go of the cluster if the run is refused
  block:
    - name: Check the request  # noqa: run-once[task]
      keelson.k8s.restore_plan:
        stage: look
      run_once: true
      register: keelson_restore_look
  always:
    - name: Let go
      ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: let_go}
      when: keelson_restore_look | default({}) is failed

- name: Hand the servers to the later plays  # noqa: run-once[task]
  ansible.builtin.set_fact:
    keelson_restore_hosts: "{{ keelson_restore_look.hosts }}"
  delegate_to: localhost
  delegate_facts: true
  run_once: true
