---
# For every role: the plan holds only what the roles of this run need.
- name: Prepare the system and the runtime, and fetch the programs
  keelson.k8s.converge:
    order: "{{ keelson_plan.steps.prepare[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.prepare | default([])
