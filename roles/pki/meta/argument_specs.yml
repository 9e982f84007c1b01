---
# Generated from the declarations by `make docs`.
argument_specs:
  settings:
    short_description: The settings of the role pki
    description: For reference. Include the role without tasks_from; it validates all settings itself.
    options:
      kube_certificate_lifetime:
        type: raw
        description:
          - How long certificates last. A kubelet's follow a change when they are next renewed.
          - 'Type: duration. Default: `365d`.'
      kube_key_type:
        type: raw
        description:
          - Type of the keys of the servers, of people, and of new CAs.
          - 'Type: ecdsa-p256 | rsa-2048 | rsa-4096. Default: `ecdsa-p256`.'
      kube_ca_lifetime:
        type: raw
        description:
          - How long the CAs last that a new cluster or `rotate_ca` makes.
          - 'Type: duration. Default: `3650d`.'
      auto_renew_certificates:
        type: raw
        description:
          - Run the timers that renew certificates and approve the kubelets' requests.
          - 'Type: boolean. Default: `true`.'
      kube_ca_certificate:
        type: raw
        description:
          - Your own CA, in PEM, for a new cluster or for `rotate_ca`. Unset, one is made.
          - 'Type: text, or {src: FILE}. Default: unset.'
      kube_ca_key:
        type: raw
        description:
          - Its key, in PEM and without a passphrase.
          - 'Type: text, or {src: FILE}. Default: unset. Secret'
        no_log: true
      kube_encryption_key:
        type: raw
        description:
          - Key that encrypts Secrets, for a new cluster or for `rotate_encryption_key`. Unset, one is made.
          - 'Type: base64. Default: unset. Secret'
        no_log: true
