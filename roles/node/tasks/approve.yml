---
- name: Approve the kubelets' certificates and wait until they serve with them
  keelson.k8s.enrol:
    step: approve
    order: "{{ keelson_plan.steps.approve[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.approve | default([])
  delegate_to: "{{ keelson_plan.steps.api[inventory_hostname] | default(inventory_hostname) }}"
  register: keelson_approved
