---
- name: Observe
  ansible.builtin.import_tasks: observe.yml

- name: Decide, and let go of the cluster if the run is refused
  block:
    - name: Decide  # noqa: run-once[task]
      keelson.k8s.decide_hosts:
        operation: "{{ keelson_operation }}"
      run_once: true
      register: keelson_plan
  always:
    - name: Let go
      ansible.builtin.import_tasks: let_go.yml
      when: keelson_plan | default({}) is failed

- name: Publish
  ansible.builtin.import_tasks: publish.yml

- name: Do not fail for hosts that are not needed
  ansible.builtin.meta: clear_host_errors
  when: keelson_plan.complete
