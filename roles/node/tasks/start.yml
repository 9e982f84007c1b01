---
- name: Start the kubelet and wait until it is healthy
  keelson.k8s.converge:
    order: "{{ keelson_plan.steps.node_start[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.node_start | default([])
