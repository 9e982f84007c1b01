---
# The inventory holds what each host would have reported, so no host is needed.
- name: Decide for a generated inventory
  hosts: all
  gather_facts: false
  tasks:
    - name: Decide  # noqa: run-once[task]
      keelson.k8s._plan: {operation: cluster}
      run_once: true
      register: keelson_plan
      tags: [decide]
    # Less than it costs on real hosts, as there is no SSH.
    - name: Nothing
      ansible.builtin.ping:
      connection: local
      vars:
        ansible_pipelining: true
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      tags: [empty]
