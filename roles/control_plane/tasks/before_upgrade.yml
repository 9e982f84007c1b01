---
- name: Back up on the host, before the upgrade
  keelson.k8s.etcd_backup:
    order: "{{ keelson_plan.steps.upgrade_backup[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.upgrade_backup | default([])

- name: Report the APIs in use that the new version removes
  keelson.k8s.upgrade:
    step: notice
    order: "{{ keelson_plan.steps.upgrade_notice[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.upgrade_notice | default([])
