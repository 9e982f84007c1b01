---
- name: Approve the kubelets' certificates and wait until they serve with them
  keelson.k8s._step: {name: approve}
  delegate_to: "{{ keelson_plan.api }}"
  register: keelson_approve
