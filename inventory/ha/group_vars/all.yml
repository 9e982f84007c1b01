---
# Every setting is optional: see docs/settings.md.
kube_cluster_name: production

# These cannot change later. The ranges must not overlap a network that your hosts or pods need to reach.
kube_network_plugin: flannel
kube_pods_subnet: 10.233.64.0/18
kube_service_addresses: 10.233.0.0/18
