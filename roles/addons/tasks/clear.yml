---
- name: Remove the rules of NetworkPolicy
  keelson.k8s._step: {name: policy_rules}
