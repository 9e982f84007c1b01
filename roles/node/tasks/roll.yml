---
- name: Replace the kubelet and wait until its Node is Ready
  keelson.k8s.converge:
    order: "{{ keelson_plan.steps.node_roll[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.node_roll | default([])

- name: Approve its new certificate
  keelson.k8s.enrol:
    step: approve
    order: "{{ keelson_plan.steps.node_approve[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.node_approve | default([])
  delegate_to: "{{ keelson_plan.steps.api | default({}) | dict2items | map(attribute='value') | first | default(inventory_hostname) }}"

- name: Verify that the node is still Ready, before the next batch
  keelson.k8s.enrol:
    step: verify
    order: "{{ keelson_plan.steps.node_check[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.node_check | default([])
  delegate_to: "{{ keelson_plan.steps.api | default({}) | dict2items | map(attribute='value') | first | default(inventory_hostname) }}"
