---
# Generated from the declarations by `make docs`.
argument_specs:
  settings:
    short_description: The settings of the role containerd
    description: For reference. Include the role without tasks_from; it validates all settings itself.
    options:
      registry_mirror:
        type: raw
        description:
          - A registry that stands in for every other.
          - 'Type: URL. Default: unset. Per host'
      containerd_registries_mirrors:
        type: raw
        description:
          - Mirrors and CAs by registry. See docs/air-gap.md.
          - 'Type: list of registry. Default: `[]`. Per host, secret'
        no_log: true
      containerd_registry_auth:
        type: raw
        description:
          - Logins, each with `registry`, `username` and `password`.
          - 'Type: list of login. Default: `[]`. Per host, secret'
        no_log: true
      kube_image_repo:
        type: raw
        description:
          - Where the images of `registry.k8s.io` are pulled from.
          - 'Type: registry[/path]. Default: `registry.k8s.io`. Per host'
      gcr_image_repo:
        type: raw
        description:
          - Where the images of `gcr.io` are pulled from.
          - 'Type: registry[/path]. Default: `gcr.io`. Per host'
      docker_image_repo:
        type: raw
        description:
          - Where the images of `docker.io` are pulled from.
          - 'Type: registry[/path]. Default: `docker.io`. Per host'
      quay_image_repo:
        type: raw
        description:
          - Where the images of `quay.io` are pulled from.
          - 'Type: registry[/path]. Default: `quay.io`. Per host'
      github_image_repo:
        type: raw
        description:
          - Where the images of `ghcr.io` are pulled from.
          - 'Type: registry[/path]. Default: `ghcr.io`. Per host'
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
      containerd_foreign:
        type: raw
        description:
          - In an adopted cluster, leave a host's containerd as it was found.
          - 'Type: boolean. Default: `false`. Per host'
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
