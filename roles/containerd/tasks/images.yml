---
- name: Load the bundle's images
  keelson.k8s._step: {name: images}
