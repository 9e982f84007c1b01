---
- name: Stage containerd
  keelson.k8s.converge:
    order: "{{ keelson_plan.steps.containerd_stage[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.containerd_stage | default([])

- name: Set up containerd
  keelson.k8s.converge:
    order: "{{ keelson_plan.steps.containerd_start[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.containerd_start | default([])

- name: Load the bundle's images
  keelson.k8s.images:
    order: "{{ keelson_plan.steps.images[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.images | default([])
