---
- name: Try the external etcd
  keelson.k8s.etcd_external:
    order: "{{ keelson_plan.steps.external_check[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.external_check | default([])

- name: Set up the control plane and the timers, and wait until they are healthy
  keelson.k8s.converge:
    order: "{{ keelson_plan.steps.control_plane_start[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.control_plane_start | default([])
