---
requires_ansible: ">=2.19.0"
action_groups:
  k8s:
    - certificate
    - etcd_snapshot
    - kube_apply
