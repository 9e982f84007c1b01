---
requires_ansible: ">=2.19.0"
action_groups:
  # Only modules that call the Kubernetes API: Ansible hands each of them all of the group's defaults.
  k8s:
    - kube_apply
