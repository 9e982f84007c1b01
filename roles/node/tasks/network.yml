---
- name: Update the balancer and the routes
  keelson.k8s._step: {name: network}
