---
- name: Record that the cluster has formed
  keelson.k8s._step: {name: formed}

- name: Start or update etcd, and wait until it is healthy
  keelson.k8s._step: {name: etcd_start}
