---
- name: Prepare the system
  keelson.k8s.converge:
    order: "{{ keelson_plan.steps.host_start[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.host_start | default([])
