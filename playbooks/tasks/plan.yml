---
- name: Lock and observe
  ansible.builtin.import_tasks: observe.yml

- name: Decide, and give up the lock if the run is refused
  block:
    - name: Decide  # noqa: run-once[task]
      keelson.k8s._plan: {operation: "{{ keelson_operation }}"}
      run_once: true
      register: keelson_plan

    - name: Try the way to other hosts, and to what has to be downloaded
      keelson.k8s._step: {name: reach}
      become: true
      register: keelson_reach

    - name: Stop if one is barred  # noqa: run-once[task]
      keelson.k8s._report: {of: obstacles}
      run_once: true
      register: keelson_obstacles
  always:
    - name: Give up
      ansible.builtin.import_tasks: lock/abandon.yml
      when: keelson_plan | default({}) is failed or keelson_obstacles | default({}) is failed

# A play's hosts can come from a fact, but not from another host's registered result.
- name: Hand the plan to the later plays  # noqa: run-once[task]
  ansible.builtin.set_fact:
    keelson_plays: "{{ keelson_plan.plays }}"
  delegate_to: localhost
  delegate_facts: true
  run_once: true

# The plan has warned of them.
- name: Do not fail for hosts that are not needed
  ansible.builtin.meta: clear_host_errors
  when: keelson_plan.complete
