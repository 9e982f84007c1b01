---
# Generated from the declarations by `make docs`.
argument_specs:
  settings:
    short_description: The settings of the role control_plane
    description: For reference. Include the role without tasks_from; it validates all settings itself.
    options:
      etcd_backup_store:
        type: raw
        description:
          - A directory on the controller, or an rclone remote as `NAME:PATH`.
          - 'Type: directory, or NAME:PATH. Default: `./backup`. Secret'
        no_log: true
      etcd_backup_rclone_config:
        type: raw
        description:
          - rclone's configuration, which defines the store's remote.
          - 'Type: mapping of remote to options, text, or {src: FILE}. Default: unset. Secret'
        no_log: true
      etcd_backup_recipients:
        type: raw
        description:
          - age or SSH public keys for which backups are encrypted, on the host.
          - 'Type: list of public key. Default: `[]`. Secret'
        no_log: true
      etcd_backup_allow_unencrypted:
        type: raw
        description:
          - Let a remote store have unencrypted backups.
          - 'Type: boolean. Default: `false`.'
      etcd_backup_schedule:
        type: raw
        description:
          - When each control-plane host makes a backup. `never` removes the timer.
          - 'Type: systemd calendar. Default: `daily`.'
      etcd_backup_keep:
        type: raw
        description:
          - Backups that each host and the store keep. 0 sets no limit.
          - 'Type: integer. Default: `7`.'
      etcd_backup_keep_days:
        type: raw
        description:
          - Days for which they keep one. 0 sets no limit.
          - 'Type: integer. Default: `0`.'
      etcd_backup_directory:
        type: raw
        description:
          - Where a control-plane host makes and keeps backups.
          - 'Type: path on the host. Default: `/var/backups/keelson`. Per host'
      etcd_backup_drill:
        type: raw
        description:
          - Prove each backup on a scratch etcd and API server.
          - 'Type: boolean. Default: `false`.'
      etcd_backup_identity:
        type: raw
        description:
          - File with the age identity or SSH key that a restore decrypts with.
          - 'Type: path on the controller. Default: unset. Secret'
        no_log: true
      rclone_version:
        type: raw
        description:
          - Version of rclone. Unset, it keeps the cluster's; a new cluster gets the catalogue's.
          - 'Type: version. Default: unset.'
      kube_apiserver_port:
        type: raw
        description:
          - Port of the API servers.
          - 'Type: integer. Default: `6443`. Cannot change: kubeconfigs and running clients hold the port'
      apiserver_loadbalancer_domain_name:
        type: raw
        description:
          - 'The API''s name: in its certificate, and the server of the admin kubeconfig.'
          - 'Type: DNS name. Default: unset.'
      supplementary_addresses_in_ssl_keys:
        type: raw
        description:
          - More names and addresses in the API's certificate.
          - 'Type: list of name or address. Default: `[]`.'
      kube_feature_gates:
        type: raw
        description:
          - Feature gates of every component.
          - 'Type: list of Name=true. Default: `[]`.'
      kube_apiserver_feature_gates:
        type: raw
        description:
          - Those of the API server alone.
          - 'Type: list of Name=true. Default: `[]`.'
      kube_controller_feature_gates:
        type: raw
        description:
          - Those of the controller manager alone.
          - 'Type: list of Name=true. Default: `[]`.'
      kube_scheduler_feature_gates:
        type: raw
        description:
          - Those of the scheduler alone.
          - 'Type: list of Name=true. Default: `[]`.'
      kube_apiserver_extra_args:
        type: raw
        description:
          - More flags of the API server.
          - 'Type: mapping of flag to value or values. Default: `{}`. Per host, layers, alias `kube_kubeadm_apiserver_extra_args`'
      kube_controller_extra_args:
        type: raw
        description:
          - More flags of the controller manager.
          - 'Type: mapping of flag to value or values. Default: `{}`. Per host, layers, alias `kube_kubeadm_controller_extra_args`,
            alias `kube_controller_manager_extra_args`'
      kube_scheduler_extra_args:
        type: raw
        description:
          - More flags of the scheduler.
          - 'Type: mapping of flag to value or values. Default: `{}`. Per host, layers, alias `kube_kubeadm_scheduler_extra_args`'
      kube_apiserver_enable_admission_plugins:
        type: raw
        description:
          - Plugins besides NodeRestriction.
          - 'Type: list of name. Default: `[]`.'
      kube_apiserver_node_port_range:
        type: raw
        description:
          - Range of NodePorts.
          - 'Type: range. Default: `30000-32767`.'
      kube_control_plane_extra_files:
        type: raw
        description:
          - Files in `/etc/kubernetes/extra/` that the three components can read. A change restarts them.
          - 'Type: mapping of file name to text, or {src: FILE}. Default: `{}`. Per host, layers, secret'
        no_log: true
