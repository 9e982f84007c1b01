---
- name: Found etcd
  keelson.k8s.etcd_member:
    step: found
    order: "{{ keelson_plan.steps.etcd_found[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.etcd_found | default([])

- name: Wait for the founders' quorum
  keelson.k8s.etcd_member:
    step: await
    order: "{{ keelson_plan.steps.etcd_found[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.etcd_found | default([])

- name: Claim the external etcd, if it is empty
  keelson.k8s.etcd_external:
    order: "{{ keelson_plan.steps.external_found[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.external_found | default([])

- name: Record that the cluster has formed
  keelson.k8s.cluster_record:
    record: "{{ keelson_plan.steps.formed[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.formed | default([])

- name: Start etcd and wait until it is healthy
  keelson.k8s.converge:
    order: "{{ keelson_plan.steps.etcd_start[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.etcd_start | default([])
