---
- name: Register the Nodes and the users
  keelson.k8s._step: {name: register}
  delegate_to: "{{ keelson_plan.api }}"
  register: keelson_register
