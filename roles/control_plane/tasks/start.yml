---
- name: Try the external etcd
  keelson.k8s.etcd_external:
    order: "{{ keelson_plan.steps.external_check[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.external_check | default([])

- name: Set up the control plane, the keelson command and its timers
  keelson.k8s.converge:
    order: "{{ keelson_plan.steps.control_plane_start[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.control_plane_start | default([])
