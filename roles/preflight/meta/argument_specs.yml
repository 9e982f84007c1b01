---
# Generated from the declarations by `make docs`.
argument_specs:
  settings:
    short_description: The settings of the role preflight
    description: For reference. Include the role without tasks_from; it validates all settings itself.
    options:
      kube_allow_downgrade:
        type: raw
        description:
          - Let this run lower a version. Kubernetes and etcd still keep their minor. Pass it with `-e`.
          - 'Type: boolean. Default: `false`.'
      kube_upgrade_rehearsal:
        type: raw
        description:
          - Try a new minor on a scratch copy of the cluster first. Pass `false` with `-e` to go without.
          - 'Type: boolean. Default: `true`.'
      kube_migrate_storage:
        type: raw
        description:
          - Rewrite every stored object in this run, as a minor upgrade does. Pass it with `-e`.
          - 'Type: boolean. Default: `false`.'
      kube_hold_timeout:
        type: raw
        description:
          - How long a run that has died keeps runs from other controllers off the cluster.
          - 'Type: duration. Default: `15m`.'
      kube_hold_take_over:
        type: raw
        description:
          - IDs of dead runs whose lock to take before it expires. A refused run names them; give them with `-e`.
          - 'Type: list of run. Default: `[]`.'
      download_mirror:
        type: raw
        description:
          - Base URL of a mirror laid out as `<upstream host>/<upstream path>`.
          - 'Type: URL. Default: unset. Per host'
      dl_k8s_io_url:
        type: raw
        description:
          - A stand-in for that server alone.
          - 'Type: URL. Default: `https://dl.k8s.io`. Per host'
      github_url:
        type: raw
        description:
          - A stand-in for that server alone.
          - 'Type: URL. Default: `https://github.com`. Per host'
      download_servers:
        type: raw
        description:
          - Your own servers, each with `url` and perhaps `username`, `password` and `ca`. No mirror stands in for
            them.
          - 'Type: list of server. Default: `[]`. Secret'
        no_log: true
      download_run_once:
        type: raw
        description:
          - The controller downloads each binary once, and [copies it to the hosts](air-gap.md#one-link-for-all-hosts).
          - 'Type: boolean. Default: `false`. Per host'
      download_checksums:
        type: raw
        description:
          - Digests by upstream URL. They take the place of the catalogue's and the published ones.
          - 'Type: mapping of URL to SHA-256. Default: `{}`.'
      bundle_dir:
        type: raw
        description:
          - The directory that `bundle` fills. Set, hosts get programs and images only from it.
          - 'Type: path on the controller. Default: unset.'
      bundle_architectures:
        type: raw
        description:
          - What `bundle` gathers for. Set, it contacts no host.
          - 'Type: list of amd64 | arm64. Default: `[]`.'
      bundle_static_containerd:
        type: raw
        description:
          - 'With `bundle_architectures`: also the build for a glibc before 2.35, as on Red Hat 9.'
          - 'Type: boolean. Default: `false`.'
      bundle_images:
        type: raw
        description:
          - More images for the bundle.
          - 'Type: list of image. Default: `[]`.'
      kube_cluster_name:
        type: raw
        description:
          - Marks backups, kubeconfig contexts and confirmations. Unset, it is made from the cluster's random ID.
          - 'Type: name. Default: unset.'
      kube_version:
        type: raw
        description:
          - Version of Kubernetes. Unset, it keeps what the cluster runs; a new cluster gets the catalogue's.
          - 'Type: version. Default: unset.'
      dns_domain:
        type: raw
        description:
          - DNS suffix of Services.
          - 'Type: DNS name. Default: `cluster.local`. Cannot change: running pods and their tokens hold the name,
            alias `cluster_name`'
      kube_service_addresses:
        type: raw
        description:
          - Range of Services.
          - 'Type: CIDR. Default: `10.233.0.0/18`. Cannot change: every service keeps its address from it'
      kube_dns_address:
        type: raw
        description:
          - 'Address of the DNS Service. Unset: the third of that range.'
          - 'Type: address. Default: unset. Cannot change: pods hold it'
      kube_pods_subnet:
        type: raw
        description:
          - Range of pods.
          - 'Type: CIDR. Default: `10.233.64.0/18`. Cannot change: every node keeps its pod range'
      kube_network_node_prefix:
        type: raw
        description:
          - Prefix length of each node's pod range.
          - 'Type: integer. Default: `24`. Cannot change: every node keeps its pod range'
      ipv6_stack:
        type: raw
        description:
          - 'Dual stack: pods get an IPv6 address too, and Services may ask for one.'
          - 'Type: boolean. Default: `false`. Cannot change: every node keeps its pod range, alias `enable_dual_stack_networks`'
      kube_service_addresses_ipv6:
        type: raw
        description:
          - IPv6 range of Services.
          - 'Type: IPv6 CIDR. Default: `fd85:ee78:d8a6:8607::1000/116`. Cannot change: every service keeps its address
            from it'
      kube_pods_subnet_ipv6:
        type: raw
        description:
          - IPv6 range of pods.
          - 'Type: IPv6 CIDR. Default: `fd85:ee78:d8a6:8607::1:0/112`. Cannot change: every node keeps its pod range'
      kube_network_node_prefix_ipv6:
        type: raw
        description:
          - Prefix length of each node's IPv6 pod range.
          - 'Type: integer. Default: `120`. Cannot change: every node keeps its pod range'
      kube_network_plugin:
        type: raw
        description:
          - The pod network.
          - 'Type: flannel | bridge | calico | calico-tigera | cilium | custom | foreign | none. Default: `flannel`.
            Cannot change: pods on the old network would not reach those on the new'
      ip:
        type: raw
        description:
          - 'The host''s address in the cluster. Unset: that of its default route, else `ansible_host`, else its
            only one.'
          - 'Type: address. Default: unset. Per host'
      ip6:
        type: raw
        description:
          - 'With `ipv6_stack`, a node''s IPv6 address. Unset: the first on the interface of `ip`.'
          - 'Type: IPv6 address. Default: unset. Per host'
      kubeconfig_localhost:
        type: raw
        description:
          - Write the admin kubeconfig to `.artifacts/admin.conf` beside the inventory.
          - 'Type: boolean. Default: `true`.'
      artifacts_dir:
        type: raw
        description:
          - Another directory for the admin kubeconfig.
          - 'Type: path on the controller. Default: unset.'
      kubespray_ignore:
        type: raw
        description:
          - Names of Kubespray to pass over in silence. A pattern with `*` leaves out those that are honoured.
          - 'Type: list of name. Default: `[]`.'
      kube_fail_on_drift:
        type: raw
        description:
          - Make `cluster.yml --check` fail if anything would change.
          - 'Type: boolean. Default: `false`.'
      render_dir:
        type: raw
        description:
          - Where `render` writes.
          - 'Type: path on the controller. Default: `./rendered`.'
      smoke_image:
        type: raw
        description:
          - The BusyBox image that the pods of `smoke` run.
          - 'Type: image. Default: `docker.io/library/busybox:1.37`.'
      kube_wait_timeout:
        type: raw
        description:
          - The longest wait for a service, a node or a rollout. Image pulls do not count.
          - 'Type: duration. Default: `5m`. Per host'
      minimal_master_memory_mb:
        type: raw
        description:
          - Least memory of a control-plane host.
          - 'Type: integer. Default: `1500`. Per host'
      minimal_node_memory_mb:
        type: raw
        description:
          - Least memory of any other host.
          - 'Type: integer. Default: `900`. Per host'
