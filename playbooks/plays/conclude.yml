---
- name: Conclude
  hosts: "{{ hostvars.localhost.keelson_plays.conclude | default('!all', true) }}"
  gather_facts: false
  tasks:
    - name: Summary
      keelson.k8s.conclude:
        lines: "{{ keelson_plan.summary }}"
