---
- name: Register the Nodes
  keelson.k8s.enrol:
    step: register
    order: "{{ keelson_plan.steps.register[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.register | default([])
  delegate_to: "{{ keelson_plan.steps.api[inventory_hostname] | default(inventory_hostname) }}"
  register: keelson_registered
