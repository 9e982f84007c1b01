---
- name: Set up the balancer and the routes
  keelson.k8s.converge:
    order: "{{ keelson_plan.steps.network[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.network | default([])
