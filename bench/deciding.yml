---
# The inventory holds what each host would have reported, so no host is needed.
- name: Decide for a generated inventory
  hosts: all
  gather_facts: false
  tasks:
    - name: Decide  # noqa: run-once[task]
      keelson.k8s.decide:
      run_once: true
      register: keelson_plan
      tags: [decide]
    # Less than any module costs, since it makes no connection.
    - name: Nothing
      ansible.builtin.assert: {that: true, quiet: true}
      tags: [empty]
