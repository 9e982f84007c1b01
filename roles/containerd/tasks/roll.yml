---
- name: Replace containerd and wait until it is healthy
  keelson.k8s.converge:
    order: "{{ keelson_plan.steps.containerd_roll[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.containerd_roll | default([])
