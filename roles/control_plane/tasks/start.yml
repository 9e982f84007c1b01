---
- name: Try the external etcd
  keelson.k8s.etcd_external:
    order: "{{ keelson_plan.steps.external_check[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.external_check | default([])

- name: Start the control plane
  keelson.k8s.converge:
    order: "{{ keelson_plan.steps.control_plane_start[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.control_plane_start | default([])

- name: Set up the keelson command and its timers
  keelson.k8s.converge:
    order: "{{ keelson_plan.steps.care_start[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.care_start | default([])
