---
- name: Stage the kubelet
  keelson.k8s.converge:
    order: "{{ keelson_plan.steps.node_stage[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.node_stage | default([])
