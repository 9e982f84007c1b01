---
- name: Rewrite stored objects in their present storage version
  keelson.k8s._step: {name: migrate}
