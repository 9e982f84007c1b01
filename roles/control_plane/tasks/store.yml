---
- name: Write, read and delete a small file in the backup store
  keelson.k8s._step: {name: store_trial}
