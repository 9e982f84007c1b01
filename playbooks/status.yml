---
- name: Read the inventory
  ansible.builtin.import_playbook: plays/regroup.yml

- name: Report on the cluster
  hosts: "{{ ['etcd', 'kube_control_plane', 'kube_node'] | select('in', groups) | list or 'localhost' }}"
  gather_facts: false
  tasks:
    # A host that is down is part of the report.
    - name: Read the host
      keelson.k8s._status:
      become: true
      ignore_unreachable: true
      failed_when: false
      register: keelson_reading
    - name: Write the archive to send
      when: status_report | default('', true) | string | trim != ''
      # So that it takes no lock, and plans as `cluster.yml --check` does.
      check_mode: true
      block:
        - name: Observe
          ansible.builtin.import_tasks: tasks/observe.yml
          ignore_unreachable: true
          ignore_errors: true  # noqa: ignore-errors
        - name: Decide what to try  # noqa: run-once[task]
          keelson.k8s._status_report: {plan: true}
          run_once: true
          register: keelson_plan
        - name: Try the way to other hosts, and to what has to be downloaded
          keelson.k8s._step: {name: reach}
          become: true
          ignore_unreachable: true
          failed_when: false
          register: keelson_reach
        - name: Gather the host's units and journals
          keelson.k8s._status_report:
          become: true
          ignore_unreachable: true
          failed_when: false
        - name: Write the archive  # noqa: run-once[task]
          keelson.k8s._status_report: {write: true}
          run_once: true
    - name: Report  # noqa: run-once[task]
      keelson.k8s._status: {report: true}
      run_once: true
