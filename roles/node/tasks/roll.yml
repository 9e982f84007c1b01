---
- name: Replace the kubelet
  keelson.k8s.converge:
    order: "{{ keelson_plan.steps.node_roll[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.node_roll | default([])
