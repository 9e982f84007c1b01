---
# Generated from the declarations by `make docs`.
argument_specs:
  settings:
    short_description: The settings of the role addons
    description: For reference. Include the role without tasks_from; it validates all settings itself.
    options:
      calico_version:
        type: raw
        description:
          - Version of Calico. Unset, it stays as recorded.
          - 'Type: version. Default: unset.'
      calico_vxlan_mode:
        type: raw
        description:
          - When Calico wraps packets in VXLAN (UDP 4789).
          - 'Type: Always | CrossSubnet | Never. Default: `Always`. Cannot change: pods on the old network would
            not reach those on the new'
      calico_ipip_mode:
        type: raw
        description:
          - When it wraps them in IP-in-IP, with BGP (TCP 179).
          - 'Type: Always | CrossSubnet | Never. Default: `Never`. Cannot change: pods on the old network would
            not reach those on the new'
      calico_pool_blocksize:
        type: raw
        description:
          - Prefix length of the blocks of addresses that nodes take.
          - 'Type: integer. Default: `26`. Cannot change: calico makes its pool once'
      calico_nat_outgoing:
        type: raw
        description:
          - Masquerade pods' traffic that leaves the pod range.
          - 'Type: boolean. Default: `true`. Cannot change: calico makes its pool once'
      calico_veth_mtu:
        type: raw
        description:
          - MTU of pods and tunnels. With 0 Calico works it out.
          - 'Type: integer. Default: `0`.'
      calico_ip_auto_method:
        type: raw
        description:
          - How a node finds the address for pods' traffic. By default it is `ip`.
          - 'Type: method. Default: `kubernetes-internal-ip`.'
      calico_wireguard_enabled:
        type: raw
        description:
          - Encrypt pods' traffic between nodes (UDP 51820). Not with `calico-tigera`.
          - 'Type: boolean. Default: `false`.'
      calico_node_extra_envs:
        type: raw
        description:
          - Variables of calico-node, such as Felix's settings. Not with `calico-tigera`.
          - 'Type: mapping of name to text. Default: `{}`.'
      calico_patches:
        type: raw
        description:
          - Patches, written as for kustomize.
          - 'Type: list of mapping. Default: `[]`. Secret'
        no_log: true
      calico_images:
        type: raw
        description:
          - Images to replace, by name.
          - 'Type: mapping of image to image. Default: `{}`.'
      calico_resources:
        type: raw
        description:
          - Merged into the resources of the container `calico-node`.
          - 'Type: mapping of requests | limits to mapping. Default: `{}`.'
      calico_nodeselector:
        type: raw
        description:
          - Labels of the nodes on which `calico-node` may run.
          - 'Type: mapping of key to value. Default: `{}`.'
      calico_tigera_installation:
        type: raw
        description:
          - Merged into the Installation's `spec`.
          - 'Type: mapping. Default: `{}`.'
      calico_tigera_patches:
        type: raw
        description:
          - Patches, written as for kustomize.
          - 'Type: list of mapping. Default: `[]`. Secret'
        no_log: true
      calico_tigera_images:
        type: raw
        description:
          - Images to replace, by name.
          - 'Type: mapping of image to image. Default: `{}`.'
      calico_tigera_resources:
        type: raw
        description:
          - Merged into the resources of the container `tigera-operator`.
          - 'Type: mapping of requests | limits to mapping. Default: `{}`.'
      calico_tigera_nodeselector:
        type: raw
        description:
          - Labels of the nodes on which `tigera-operator` may run.
          - 'Type: mapping of key to value. Default: `{}`.'
      cert_manager_enabled:
        type: raw
        description:
          - Run cert-manager.
          - 'Type: boolean. Default: `false`.'
      cert_manager_version:
        type: raw
        description:
          - Version of the chart. Unset, it stays as recorded.
          - 'Type: version. Default: unset.'
      cert_manager_values:
        type: raw
        description:
          - Merged into the chart's values.
          - 'Type: mapping. Default: `{}`. Secret'
        no_log: true
      cert_manager_patches:
        type: raw
        description:
          - Patches, written as for kustomize.
          - 'Type: list of mapping. Default: `[]`. Secret'
        no_log: true
      cert_manager_images:
        type: raw
        description:
          - Images to replace, by name.
          - 'Type: mapping of image to image. Default: `{}`.'
      cert_manager_resources:
        type: raw
        description:
          - Merged into the resources of the container `cert-manager-controller`.
          - 'Type: mapping of requests | limits to mapping. Default: `{}`.'
      cert_manager_nodeselector:
        type: raw
        description:
          - Labels of the nodes on which `cert-manager-controller` may run.
          - 'Type: mapping of key to value. Default: `{}`.'
      cilium_version:
        type: raw
        description:
          - Version of the chart. Unset, it stays as recorded.
          - 'Type: version. Default: unset.'
      cilium_values:
        type: raw
        description:
          - Merged into the chart's values.
          - 'Type: mapping. Default: `{}`. Secret, alias `cilium_extra_values`'
        no_log: true
      cilium_patches:
        type: raw
        description:
          - Patches, written as for kustomize.
          - 'Type: list of mapping. Default: `[]`. Secret'
        no_log: true
      cilium_images:
        type: raw
        description:
          - Images to replace, by name.
          - 'Type: mapping of image to image. Default: `{}`.'
      cilium_resources:
        type: raw
        description:
          - Merged into the resources of the container `cilium-agent`.
          - 'Type: mapping of requests | limits to mapping. Default: `{}`.'
      cilium_nodeselector:
        type: raw
        description:
          - Labels of the nodes on which `cilium-agent` may run.
          - 'Type: mapping of key to value. Default: `{}`.'
      coredns_version:
        type: raw
        description:
          - Version of CoreDNS. Unset, it follows Kubernetes.
          - 'Type: version. Default: unset.'
      coredns_foreign:
        type: raw
        description:
          - In an adopted cluster, leave CoreDNS as it was found.
          - 'Type: boolean. Default: `false`.'
      coredns_service_name:
        type: raw
        description:
          - Name of the DNS Service.
          - 'Type: DNS name. Default: `kube-dns`. Cannot change: that service holds the address that pods ask'
      coredns_replicas:
        type: raw
        description:
          - 'Unset: two, or one for every 16 nodes, and one on a single node.'
          - 'Type: integer. Default: unset.'
      upstream_dns_servers:
        type: raw
        description:
          - 'Servers for outside names. Unset: the hosts'' own.'
          - 'Type: list of address[:port]. Default: `[]`.'
      coredns_stub_zones:
        type: raw
        description:
          - Zones that other servers answer.
          - 'Type: mapping of DNS name to list of address[:port]. Default: `{}`.'
      coredns_hosts:
        type: raw
        description:
          - Names that CoreDNS answers itself.
          - 'Type: mapping of DNS name to address. Default: `{}`.'
      coredns_extra_config:
        type: raw
        description:
          - More lines in the Corefile's block for `.`, such as `rewrite`.
          - 'Type: lines. Default: `[]`.'
      coredns_patches:
        type: raw
        description:
          - Patches, written as for kustomize.
          - 'Type: list of mapping. Default: `[]`. Secret'
        no_log: true
      coredns_images:
        type: raw
        description:
          - Images to replace, by name.
          - 'Type: mapping of image to image. Default: `{}`.'
      coredns_resources:
        type: raw
        description:
          - Merged into the resources of the container `coredns`.
          - 'Type: mapping of requests | limits to mapping. Default: `{}`.'
      coredns_nodeselector:
        type: raw
        description:
          - Labels of the nodes on which `coredns` may run.
          - 'Type: mapping of key to value. Default: `{}`.'
      custom_cni_preinstall_manifests:
        type: raw
        description:
          - Applied first.
          - 'Type: list of manifest. Default: `[]`. Secret'
        no_log: true
      custom_cni_rbac_manifests:
        type: raw
        description:
          - Applied second.
          - 'Type: list of manifest. Default: `[]`. Secret'
        no_log: true
      custom_cni_manifests:
        type: raw
        description:
          - The network `custom` itself.
          - 'Type: list of manifest. Default: `[]`. Secret'
        no_log: true
      custom_cni_patches:
        type: raw
        description:
          - Patches, written as for kustomize.
          - 'Type: list of mapping. Default: `[]`. Secret'
        no_log: true
      custom_cni_images:
        type: raw
        description:
          - Images to replace, by name.
          - 'Type: mapping of image to image. Default: `{}`.'
      dashboard_enabled:
        type: raw
        description:
          - 'Run a dashboard. Unset: only with `dashboard_url`.'
          - 'Type: boolean. Default: unset.'
      dashboard_url:
        type: raw
        description:
          - Manifests of a dashboard to apply in place of Headlamp.
          - 'Type: URL. Default: unset.'
      dashboard_sha256:
        type: raw
        description:
          - Digest of what `dashboard_url` holds.
          - 'Type: SHA-256. Default: unset.'
      headlamp_version:
        type: raw
        description:
          - Version of the chart. Unset, it stays as recorded.
          - 'Type: version. Default: unset.'
      headlamp_values:
        type: raw
        description:
          - Merged into the chart's values.
          - 'Type: mapping. Default: `{}`. Secret'
        no_log: true
      dashboard_patches:
        type: raw
        description:
          - Patches, written as for kustomize.
          - 'Type: list of mapping. Default: `[]`. Secret'
        no_log: true
      dashboard_images:
        type: raw
        description:
          - Images to replace, by name.
          - 'Type: mapping of image to image. Default: `{}`.'
      dashboard_resources:
        type: raw
        description:
          - Merged into the resources of the container `headlamp`.
          - 'Type: mapping of requests | limits to mapping. Default: `{}`.'
      dashboard_nodeselector:
        type: raw
        description:
          - Labels of the nodes on which `headlamp` may run.
          - 'Type: mapping of key to value. Default: `{}`.'
      kube_extra_manifests:
        type: raw
        description:
          - Your files, templates, kustomizations, URLs and definitions.
          - 'Type: list of manifest. Default: `[]`. Secret'
        no_log: true
      kube_helm_releases:
        type: raw
        description:
          - Your Helm releases.
          - 'Type: list of release. Default: `[]`. Secret'
        no_log: true
      flannel_version:
        type: raw
        description:
          - Version of flannel. Unset, it stays as recorded.
          - 'Type: version. Default: unset.'
      flannel_backend_type:
        type: raw
        description:
          - '`vxlan` needs a UDP port between nodes; `host-gw` needs all nodes on one layer 2 network; `wireguard`
            encrypts.'
          - 'Type: vxlan | host-gw | wireguard. Default: `vxlan`. Cannot change: pods on the old network would not
            reach those on the new'
      flannel_vxlan_port:
        type: raw
        description:
          - UDP port of VXLAN. While a change rolls out, nodes on different ports miss each other's pods.
          - 'Type: integer. Default: `8472`.'
      flannel_vxlan_direct_routing:
        type: raw
        description:
          - Use VXLAN only between nodes of two networks.
          - 'Type: boolean. Default: `false`.'
      flannel_checksum_offload:
        type: raw
        description:
          - Leave the checksums of VXLAN to the network card. Some, such as VMware's, spoil them.
          - 'Type: boolean. Default: `false`.'
      flannel_patches:
        type: raw
        description:
          - Patches, written as for kustomize.
          - 'Type: list of mapping. Default: `[]`. Secret'
        no_log: true
      flannel_images:
        type: raw
        description:
          - Images to replace, by name.
          - 'Type: mapping of image to image. Default: `{}`.'
      flannel_resources:
        type: raw
        description:
          - Merged into the resources of the container `kube-flannel`.
          - 'Type: mapping of requests | limits to mapping. Default: `{}`.'
      flannel_nodeselector:
        type: raw
        description:
          - Labels of the nodes on which `kube-flannel` may run.
          - 'Type: mapping of key to value. Default: `{}`.'
      gateway_api_enabled:
        type: raw
        description:
          - Add the Gateway API's standard CRDs and, with `ingress_enabled`, a GatewayClass.
          - 'Type: boolean. Default: `false`.'
      gateway_api_version:
        type: raw
        description:
          - Version of the CRDs. Unset, it stays as recorded.
          - 'Type: version. Default: unset.'
      helm_enabled:
        type: raw
        description:
          - Install Helm even if no release needs it.
          - 'Type: boolean. Default: `false`.'
      helm_version:
        type: raw
        description:
          - Version of Helm. Unset, it keeps the cluster's; a new cluster gets the catalogue's.
          - 'Type: version. Default: unset.'
      ingress_enabled:
        type: raw
        description:
          - Run Traefik as the default IngressClass.
          - 'Type: boolean. Default: `false`.'
      ingress_address:
        type: raw
        description:
          - With MetalLB, the address to take from its pools. Unset, MetalLB chooses.
          - 'Type: address. Default: unset.'
      ingress_extra_args:
        type: raw
        description:
          - More flags for Traefik. They replace ours.
          - 'Type: mapping of flag to value or values. Default: `{}`.'
      traefik_version:
        type: raw
        description:
          - Version of Traefik. Unset, it stays as recorded.
          - 'Type: version. Default: unset.'
      ingress_patches:
        type: raw
        description:
          - Patches, written as for kustomize.
          - 'Type: list of mapping. Default: `[]`. Secret'
        no_log: true
      ingress_images:
        type: raw
        description:
          - Images to replace, by name.
          - 'Type: mapping of image to image. Default: `{}`.'
      ingress_resources:
        type: raw
        description:
          - Merged into the resources of the container `traefik`.
          - 'Type: mapping of requests | limits to mapping. Default: `{}`.'
      ingress_nodeselector:
        type: raw
        description:
          - Labels of the nodes on which `traefik` may run.
          - 'Type: mapping of key to value. Default: `{}`.'
      kube_proxy_remove:
        type: raw
        description:
          - 'Run no kube-proxy: the pod network handles Services.'
          - 'Type: boolean. Default: `false`.'
      kube_proxy_foreign:
        type: raw
        description:
          - In an adopted cluster, leave kube-proxy as it was found.
          - 'Type: boolean. Default: `false`.'
      kube_proxy_strict_arp:
        type: raw
        description:
          - Strict ARP, which MetalLB needs in `ipvs` mode.
          - 'Type: boolean. Default: `false`.'
      kube_proxy_metrics_bind_address:
        type: raw
        description:
          - Where kube-proxy serves metrics.
          - 'Type: address:port. Default: `127.0.0.1:10249`.'
      kube_proxy_feature_gates:
        type: raw
        description:
          - Feature gates of kube-proxy alone.
          - 'Type: list of Name=true. Default: `[]`.'
      kube_proxy_config_extra_args:
        type: raw
        description:
          - Merged into the KubeProxyConfiguration.
          - 'Type: mapping. Default: `{}`.'
      kube_proxy_patches:
        type: raw
        description:
          - Patches, written as for kustomize.
          - 'Type: list of mapping. Default: `[]`. Secret'
        no_log: true
      kube_proxy_images:
        type: raw
        description:
          - Images to replace, by name.
          - 'Type: mapping of image to image. Default: `{}`.'
      kube_proxy_resources:
        type: raw
        description:
          - Merged into the resources of the container `kube-proxy`.
          - 'Type: mapping of requests | limits to mapping. Default: `{}`.'
      kube_proxy_nodeselector:
        type: raw
        description:
          - Labels of the nodes on which `kube-proxy` may run.
          - 'Type: mapping of key to value. Default: `{}`.'
      local_path_provisioner_enabled:
        type: raw
        description:
          - Offer the StorageClass `local-path`.
          - 'Type: boolean. Default: `false`.'
      local_path_provisioner_version:
        type: raw
        description:
          - Version of the provisioner. Unset, it stays as recorded.
          - 'Type: version. Default: unset.'
      local_path_provisioner_is_default_storageclass:
        type: raw
        description:
          - Make it the default class.
          - 'Type: boolean. Default: `true`.'
      local_path_provisioner_claim_root:
        type: raw
        description:
          - Where the volumes lie on each node.
          - 'Type: path on the host. Default: `/opt/local-path-provisioner`.'
      local_path_provisioner_helper_image:
        type: raw
        description:
          - Image of the pods that make and remove the directories.
          - 'Type: image. Default: `docker.io/library/busybox:1.37`.'
      local_path_provisioner_patches:
        type: raw
        description:
          - Patches, written as for kustomize.
          - 'Type: list of mapping. Default: `[]`. Secret'
        no_log: true
      local_path_provisioner_images:
        type: raw
        description:
          - Images to replace, by name.
          - 'Type: mapping of image to image. Default: `{}`.'
      local_path_provisioner_resources:
        type: raw
        description:
          - Merged into the resources of the container `local-path-provisioner`.
          - 'Type: mapping of requests | limits to mapping. Default: `{}`.'
      local_path_provisioner_nodeselector:
        type: raw
        description:
          - Labels of the nodes on which `local-path-provisioner` may run.
          - 'Type: mapping of key to value. Default: `{}`.'
      metallb_enabled:
        type: raw
        description:
          - Run MetalLB. Unset, it runs if it has a pool.
          - 'Type: boolean. Default: unset.'
      metallb_version:
        type: raw
        description:
          - Version of MetalLB. Unset, it stays as recorded.
          - 'Type: version. Default: unset.'
      metallb_addresses:
        type: raw
        description:
          - The pool `default`, announced on layer 2.
          - 'Type: list of CIDR or first-last. Default: `[]`.'
      metallb_config:
        type: raw
        description:
          - Named pools, BGP peers, and where the pods run.
          - 'Type: MetalLB configuration. Default: `{}`. Secret'
        no_log: true
      metallb_patches:
        type: raw
        description:
          - Patches, written as for kustomize.
          - 'Type: list of mapping. Default: `[]`. Secret'
        no_log: true
      metallb_images:
        type: raw
        description:
          - Images to replace, by name.
          - 'Type: mapping of image to image. Default: `{}`.'
      metallb_resources:
        type: raw
        description:
          - Merged into the resources of the container `controller`.
          - 'Type: mapping of requests | limits to mapping. Default: `{}`.'
      metallb_nodeselector:
        type: raw
        description:
          - Labels of the nodes on which `controller` may run.
          - 'Type: mapping of key to value. Default: `{}`.'
      metrics_server_enabled:
        type: raw
        description:
          - Run metrics-server.
          - 'Type: boolean. Default: `true`.'
      metrics_server_version:
        type: raw
        description:
          - Version of metrics-server. Unset, it stays as recorded.
          - 'Type: version. Default: unset.'
      metrics_server_replicas:
        type: raw
        description:
          - Replicas; never more than there are nodes.
          - 'Type: integer. Default: `1`.'
      metrics_server_metric_resolution:
        type: raw
        description:
          - Time between two readings.
          - 'Type: duration. Default: `15s`.'
      metrics_server_patches:
        type: raw
        description:
          - Patches, written as for kustomize.
          - 'Type: list of mapping. Default: `[]`. Secret'
        no_log: true
      metrics_server_images:
        type: raw
        description:
          - Images to replace, by name.
          - 'Type: mapping of image to image. Default: `{}`.'
      metrics_server_resources:
        type: raw
        description:
          - Merged into the resources of the container `metrics-server`.
          - 'Type: mapping of requests | limits to mapping. Default: `{}`.'
      metrics_server_nodeselector:
        type: raw
        description:
          - Labels of the nodes on which `metrics-server` may run.
          - 'Type: mapping of key to value. Default: `{}`.'
      kube_network_policy:
        type: raw
        description:
          - 'Enforce NetworkPolicy with flannel and `bridge`. Unset: yes, but a cluster whose policies were never
            enforced has to choose.'
          - 'Type: boolean. Default: unset.'
      kube_network_policy_strict:
        type: raw
        description:
          - Refuse a new pod's traffic until the enforcer has seen the pod.
          - 'Type: boolean. Default: `false`.'
      kube_router_version:
        type: raw
        description:
          - Version of kube-router, the enforcer. Unset, it stays as recorded.
          - 'Type: version. Default: unset.'
      network_policy_patches:
        type: raw
        description:
          - Patches, written as for kustomize.
          - 'Type: list of mapping. Default: `[]`. Secret'
        no_log: true
      network_policy_images:
        type: raw
        description:
          - Images to replace, by name.
          - 'Type: mapping of image to image. Default: `{}`.'
      network_policy_resources:
        type: raw
        description:
          - Merged into the resources of the container `kube-router`.
          - 'Type: mapping of requests | limits to mapping. Default: `{}`.'
      network_policy_nodeselector:
        type: raw
        description:
          - Labels of the nodes on which `kube-router` may run.
          - 'Type: mapping of key to value. Default: `{}`.'
