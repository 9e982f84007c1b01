---
- name: Join etcd as a learner and wait until it has caught up
  keelson.k8s._step: {name: etcd_join}

- name: Restart etcd and wait until it is healthy
  keelson.k8s._step: {name: etcd_roll}
