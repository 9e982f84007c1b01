---
- name: Conclude
  hosts: "{{ hostvars.localhost.keelson_plays.conclude | default('!all', true) }}"
  gather_facts: false
  tags: [always]
  tasks:
    - name: Report  # noqa: run-once[task]
      keelson.k8s._report:
      run_once: true
      register: keelson_report
    # A task that fails publishes no statistics.
    - name: Fail on drift  # noqa: run-once[task]
      keelson.k8s._report: {of: drift}
      when: keelson_report.fails_on_drift | default(false)
      run_once: true
