---
# Generated from the declarations by `make docs`.
argument_specs:
  settings:
    short_description: The settings of the role containerd
    description: For reference. Include the role without tasks_from; it validates all settings itself.
    options:
      containerd_version:
        type: raw
        description:
          - Version of containerd, 2.1 or later. Unset, it keeps what the cluster runs; a new cluster gets the catalogue's.
          - 'Type: version. Default: unset.'
      runc_version:
        type: raw
        description:
          - Version of runc. Unset, it keeps what the cluster runs; a new cluster gets the catalogue's.
          - 'Type: version. Default: unset.'
      cni_version:
        type: raw
        description:
          - Version of the standard CNI plugins. Unset, it keeps what the cluster runs; a new cluster gets the catalogue's.
          - 'Type: version. Default: unset.'
      containerd_storage_dir:
        type: raw
        description:
          - containerd's data root.
          - 'Type: path on the host. Default: `/var/lib/containerd`. Per host'
      containerd_extra_config:
        type: raw
        description:
          - 'Merged into containerd''s configuration (version 3): another runtime, say.'
          - 'Type: mapping. Default: `{}`. Per host, layers, secret'
        no_log: true
      registry_mirror:
        type: raw
        description:
          - A registry that stands in for every other.
          - 'Type: URL. Default: unset. Per host'
      crictl_enabled:
        type: raw
        description:
          - Install crictl, configured for containerd.
          - 'Type: boolean. Default: `false`. Per host'
      crictl_version:
        type: raw
        description:
          - Version of crictl. Unset, it keeps what the cluster runs; a new cluster gets the catalogue's.
          - 'Type: version. Default: unset.'
