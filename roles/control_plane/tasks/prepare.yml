---
- name: Stage the control plane
  keelson.k8s.converge:
    order: "{{ keelson_plan.steps.control_plane_stage[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.control_plane_stage | default([])
