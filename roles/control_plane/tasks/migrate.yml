---
- name: Rewrite stored objects in their present storage version
  keelson.k8s.upgrade:
    step: migrate
    order: "{{ keelson_plan.steps.migrate[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.migrate | default([])
