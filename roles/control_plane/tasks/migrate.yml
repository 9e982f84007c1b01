---
- name: Encrypt the Secrets that the cluster was adopted with
  keelson.k8s._step: {name: encrypt}

- name: Rewrite stored objects in their present storage version
  keelson.k8s._step: {name: migrate}
