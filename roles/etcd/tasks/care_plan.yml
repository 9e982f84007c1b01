---
- name: Observe
  ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: observe}
  vars:
    keelson_servers_only: true

- name: Decide, and let go of the cluster if the run is refused
  block:
    - name: Decide  # noqa: run-once[task]
      keelson.k8s.decide_etcd:
        operation: "{{ keelson_operation }}"
      run_once: true
      register: keelson_plan
  always:
    - name: Let go
      ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: let_go}
      when: keelson_plan | default({}) is failed

- name: Publish
  ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: publish}

# The decision has warned of them.
- name: Do not fail for hosts that are not needed
  ansible.builtin.meta: clear_host_errors
  when: keelson_plan.complete
