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
    - name: Report  # noqa: run-once[task]
      keelson.k8s._status: {report: true}
      run_once: true
