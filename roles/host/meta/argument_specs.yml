---
# Generated from the declarations by `make docs`.
argument_specs:
  settings:
    short_description: The settings of the role host
    description: For reference. Include the role without tasks_from; it validates all settings itself.
    options:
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
