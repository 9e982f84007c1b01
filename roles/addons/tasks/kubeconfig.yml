---
- name: Write the admin kubeconfig
  keelson.k8s.admin_kubeconfig:
    order: "{{ keelson_plan.steps.kubeconfig[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.kubeconfig | default([])
  delegate_to: "{{ keelson_plan.steps.api[inventory_hostname] | default(inventory_hostname) }}"
  register: keelson_kubeconfig
