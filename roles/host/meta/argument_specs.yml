---
# Generated from the declarations by `make docs`.
argument_specs:
  settings:
    short_description: The settings of the role host
    description: For reference. Include the role without tasks_from; it validates all settings itself.
    options:
      http_proxy:
        type: raw
        description:
          - Proxy for `http://`.
          - 'Type: URL. Default: unset. Per host, secret'
        no_log: true
      https_proxy:
        type: raw
        description:
          - Proxy for `https://`.
          - 'Type: URL. Default: unset. Per host, secret'
        no_log: true
      no_proxy:
        type: raw
        description:
          - Names and ranges to reach directly, besides the cluster's own.
          - 'Type: list of name or range. Default: `[]`. Per host'
      additional_no_proxy:
        type: raw
        description:
          - More of them.
          - 'Type: list of name or range. Default: `[]`. Per host'
      https_proxy_cert_file:
        type: raw
        description:
          - The CA of a proxy that opens TLS, as a file that is on the host.
          - 'Type: path on the host. Default: unset. Per host'
      host_packages:
        type: raw
        description:
          - More packages of the distribution.
          - 'Type: list of package. Default: `[]`. Per host'
      host_kernel_modules:
        type: raw
        description:
          - More kernel modules, loaded now and at boot.
          - 'Type: list of module. Default: `[]`. Per host'
      host_sysctls:
        type: raw
        description:
          - More kernel parameters, set now and at boot.
          - 'Type: mapping of key to value. Default: `{}`. Per host, layers'
      host_swap:
        type: raw
        description:
          - 'What to do about swap on a node: stop the run, turn it off now and at boot, or let the kubelet live
            with it.'
          - 'Type: refuse | disable | keep. Default: `refuse`. Per host'
      host_firewall:
        type: raw
        description:
          - Whether to open the cluster's ports in firewalld or ufw.
          - 'Type: open | leave. Default: `open`. Per host'
      host_firewall_sources:
        type: raw
        description:
          - 'Who may reach the inner ports, besides pods. Unset: the networks of the cluster''s hosts.'
          - 'Type: list of CIDR. Default: `[]`. Per host'
