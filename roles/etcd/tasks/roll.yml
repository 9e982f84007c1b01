---
- name: Join etcd as a learner and wait until it has caught up
  keelson.k8s.etcd_member:
    step: join
    order: "{{ keelson_plan.steps.etcd_join[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.etcd_join | default([])

- name: Replace etcd and wait until it is healthy
  keelson.k8s.converge:
    order: "{{ keelson_plan.steps.etcd_roll[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.etcd_roll | default([])
