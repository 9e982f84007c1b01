---
# Generated from the declarations by `make docs`.
argument_specs:
  settings:
    short_description: The settings of the role pki
    description: For reference. Include the role without tasks_from; it validates all settings itself.
    options:
      kube_encryption_key:
        type: raw
        description:
          - Key that encrypts Secrets in a new cluster. Unset, one is generated.
          - 'Type: base64. Default: unset. Secret'
        no_log: true
