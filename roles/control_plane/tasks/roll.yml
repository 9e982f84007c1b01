---
- name: Replace the control plane and wait until it is healthy
  keelson.k8s.converge:
    order: "{{ keelson_plan.steps.control_plane_roll[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.control_plane_roll | default([])
