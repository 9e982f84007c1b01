---
- name: Load the bundle's images
  keelson.k8s.images:
    order: "{{ keelson_plan.steps.images[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.images | default([])
