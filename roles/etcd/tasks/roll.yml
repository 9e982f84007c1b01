---
- name: Join etcd as a learner
  keelson.k8s.etcd_member:
    step: join
    order: "{{ keelson_plan.steps.etcd_join[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.etcd_join | default([])

- name: Replace etcd
  keelson.k8s.converge:
    order: "{{ keelson_plan.steps.etcd_roll[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.etcd_roll | default([])
