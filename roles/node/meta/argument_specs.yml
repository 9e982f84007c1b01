---
# Generated from the declarations by `make docs`.
argument_specs:
  settings:
    short_description: The settings of the role node
    description: For reference. Include the role without tasks_from; it validates all settings itself.
    options:
      kube_upgrade_batch:
        type: raw
        description:
          - How many workers have their kubelet or containerd restarted at once, after a first one alone. A percentage
            is of all workers, rounded down, and at least one.
          - 'Type: number or percentage. Default: `20%`.'
      kube_drain_timeout:
        type: raw
        description:
          - How long the pods of a node have to leave it. After that the node is uncordoned and the run stops.
          - 'Type: duration. Default: `6m`. Per host, alias `drain_timeout`'
      kube_maintenance_tasks:
        type: raw
        description:
          - A file of Ansible tasks to run on each host while it is drained, by `maintain` and in a minor upgrade.
          - 'Type: file on the controller. Default: unset. Per host'
      kube_maintenance_check:
        type: raw
        description:
          - A file of Ansible tasks that has to pass on each such host before it is uncordoned.
          - 'Type: file on the controller. Default: unset. Per host'
      kube_maintenance_reboot:
        type: raw
        description:
          - When `maintain` reboots a host. `auto` is when the system asks for it.
          - 'Type: auto | always | never. Default: `auto`. Per host'
      kube_maintenance_reboot_timeout:
        type: raw
        description:
          - How long a host has to answer again after a reboot.
          - 'Type: duration. Default: `15m`. Per host'
      kube_override_hostname:
        type: raw
        description:
          - Name of the Node. Unset, it is the inventory's name in lower case.
          - 'Type: DNS name. Default: unset. Per host'
      kube_schedule_on_control_plane:
        type: raw
        description:
          - Lift the taint of a control-plane host that is not in `kube_node`.
          - 'Type: boolean. Default: `false`. Per host'
      node_labels:
        type: raw
        description:
          - Labels of the Node.
          - 'Type: mapping of key to value. Default: `{}`. Per host, layers'
      node_annotations:
        type: raw
        description:
          - Annotations of the Node.
          - 'Type: mapping of key to text. Default: `{}`. Per host, layers'
      node_taints:
        type: raw
        description:
          - Taints of the Node.
          - 'Type: list of key=value:Effect. Default: `[]`. Per host'
      kubelet_max_pods:
        type: raw
        description:
          - Pods on the node.
          - 'Type: integer. Default: `110`. Per host'
      kubelet_config_extra_args:
        type: raw
        description:
          - Merged into the KubeletConfiguration.
          - 'Type: mapping. Default: `{}`. Per host, layers'
      kubelet_extra_args:
        type: raw
        description:
          - More flags of the kubelet.
          - 'Type: mapping of flag to value or values. Default: `{}`. Per host, layers'
      kubelet_feature_gates:
        type: raw
        description:
          - Those of the kubelet alone.
          - 'Type: list of Name=true. Default: `[]`. Per host'
      kubelet_static_pods:
        type: raw
        description:
          - Pod definitions by name.
          - 'Type: mapping of file name to mapping. Default: `{}`. Per host, layers, secret'
        no_log: true
      kubelet_systemd_hardening:
        type: raw
        description:
          - Let the kubelet talk only with its host, pods and the cluster's nodes.
          - 'Type: boolean. Default: `false`. Per host'
      kubelet_secure_addresses:
        type: raw
        description:
          - With that, these in place of the other workers.
          - 'Type: list of address or CIDR. Default: `[]`. Per host'
      kubelet_apiserver_endpoint:
        type: raw
        description:
          - Where the node's balancer sends API calls, while that answers.
          - 'Type: https://HOST:PORT. Default: unset. Per host'
      kube_proxy_mode:
        type: raw
        description:
          - How kube-proxy works.
          - 'Type: iptables | nftables | ipvs. Default: `iptables`.'
      kube_apiserver_local_port:
        type: raw
        description:
          - Port of each node's balancer, on loopback, in front of the API servers.
          - 'Type: integer. Default: `6444`. Cannot change: kubeconfigs and running clients hold the port'
      kube_apiserver_worker_port:
        type: raw
        description:
          - A second port of the balancer on hosts without an API server, as Kubespray's proxy had.
          - 'Type: integer. Default: unset.'
