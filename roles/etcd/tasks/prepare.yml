---
- name: Stage etcd
  keelson.k8s.converge:
    order: "{{ keelson_plan.steps.etcd_stage[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.etcd_stage | default([])
