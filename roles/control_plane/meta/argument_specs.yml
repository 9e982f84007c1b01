---
# Generated from the declarations by `make docs`.
argument_specs:
  settings:
    short_description: The settings of the role control_plane
    description: For reference. Include the role without tasks_from; it validates all settings itself.
    options:
      kube_users:
        type: raw
        description:
          - People, each with `name`, `namespace` or `roles`, `quota` and `lifetime`. See docs/users.md.
          - 'Type: list of users. Default: `[]`.'
      kube_bootstrap_token:
        type: raw
        description:
          - A join token that does not expire, for nodes made by other means.
          - 'Type: token. Default: unset. Secret'
        no_log: true
      kube_oidc_auth:
        type: raw
        description:
          - Accept the ID tokens of an OpenID Connect provider.
          - 'Type: boolean. Default: `false`.'
      kube_oidc_url:
        type: raw
        description:
          - The provider's issuer URL.
          - 'Type: URL. Default: unset.'
      kube_oidc_client_id:
        type: raw
        description:
          - The audience that tokens must name.
          - 'Type: text. Default: unset.'
      kube_oidc_ca:
        type: raw
        description:
          - The provider's CA, in PEM. Unset, it is the system's.
          - 'Type: text, or {src: FILE}. Default: unset.'
      kube_oidc_username_claim:
        type: raw
        description:
          - The claim that names the user.
          - 'Type: text. Default: `sub`.'
      kube_oidc_username_prefix:
        type: raw
        description:
          - Put before the user's name; `-` for nothing.
          - 'Type: text. Default: `oidc:`.'
      kube_oidc_groups_claim:
        type: raw
        description:
          - The claim that lists the user's groups.
          - 'Type: text. Default: unset.'
      kube_oidc_groups_prefix:
        type: raw
        description:
          - Put before each group's name; `-` for nothing.
          - 'Type: text. Default: `oidc:`.'
      kube_apiserver_authentication_config:
        type: raw
        description:
          - 'Merged into the AuthenticationConfiguration: `jwt` for several providers, say.'
          - 'Type: mapping. Default: `{}`.'
      kube_apiserver_admission_config:
        type: raw
        description:
          - The configuration of admission plugins, by name. See docs/security.md.
          - 'Type: mapping of plugin to mapping. Default: `{}`.'
      kubernetes_audit:
        type: raw
        description:
          - Write an audit log to `/var/log/kubernetes/audit.log`.
          - 'Type: boolean. Default: `true`.'
      kube_audit_policy:
        type: raw
        description:
          - An audit Policy that replaces the built-in one.
          - 'Type: text, or {src: FILE}. Default: unset.'
      audit_log_maxsize:
        type: raw
        description:
          - Megabytes at which the audit log is rotated.
          - 'Type: integer. Default: `100`.'
      audit_log_maxbackups:
        type: raw
        description:
          - How many rotated audit logs are kept.
          - 'Type: integer. Default: `10`.'
      audit_log_maxage:
        type: raw
        description:
          - For how many days they are kept.
          - 'Type: integer. Default: `30`.'
      kube_pod_security_default_enforce:
        type: raw
        description:
          - The Pod Security level that a namespace without a label of its own enforces.
          - 'Type: privileged | baseline | restricted. Default: `privileged`.'
      kube_pod_security_default_warn:
        type: raw
        description:
          - The level at which it warns.
          - 'Type: privileged | baseline | restricted. Default: `privileged`.'
      kube_pod_security_default_audit:
        type: raw
        description:
          - The level at which it audits.
          - 'Type: privileged | baseline | restricted. Default: `privileged`.'
      kube_pod_security_exemptions_namespaces:
        type: raw
        description:
          - Exempt from all levels, besides `kube-system` and `local-path-storage`.
          - 'Type: list of namespace. Default: `[]`.'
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
      etcd_backup_offsite:
        type: raw
        description:
          - Have `status` fail until a recent backup lies off the hosts.
          - 'Type: boolean. Default: `true`.'
      etcd_backup_keep:
        type: raw
        description:
          - Scheduled backups that each host and the store keep. 0 sets no limit.
          - 'Type: integer. Default: `7`.'
      etcd_backup_keep_days:
        type: raw
        description:
          - Days for which they keep one. 0 sets no limit.
          - 'Type: integer. Default: `0`.'
      etcd_backup_keep_manual:
        type: raw
        description:
          - Backups made by hand that they keep. 0 sets no limit.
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
          - 'Type: file on the controller. Default: unset. Secret'
        no_log: true
      rclone_version:
        type: raw
        description:
          - Version of rclone. Unset, it keeps the cluster's; a new cluster gets the catalogue's.
          - 'Type: version. Default: unset.'
      apiserver_loadbalancer_domain_name:
        type: raw
        description:
          - 'The API''s name: in its certificate, and the server of the admin kubeconfig.'
          - 'Type: DNS name. Default: unset.'
      loadbalancer_apiserver:
        type: raw
        description:
          - Your load balancer in front of the API servers. The port defaults to theirs.
          - 'Type: {address, port}. Default: `{}`.'
      kube_vip_address:
        type: raw
        description:
          - An address for the API, which keepalived holds on a ready control-plane host.
          - 'Type: address. Default: unset.'
      kube_vip_interface:
        type: raw
        description:
          - 'The interface that gets it. Unset: the one whose network it is in.'
          - 'Type: interface. Default: unset. Per host'
      kube_vip_router_id:
        type: raw
        description:
          - 'VRRP''s ID, which no other router there may have. Unset: the address''s last byte.'
          - 'Type: integer. Default: unset.'
      kube_apiserver_port:
        type: raw
        description:
          - Port of the API servers.
          - 'Type: integer. Default: `6443`. Cannot change: kubeconfigs and running clients hold the port'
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
      kube_encrypt_secret_data:
        type: raw
        description:
          - Encrypt the Secrets that are written to etcd.
          - 'Type: boolean. Default: `true`.'
      kube_apiserver_node_port_range:
        type: raw
        description:
          - Range of NodePorts.
          - 'Type: range. Default: `30000-32767`.'
      kube_control_plane_metrics:
        type: raw
        description:
          - Offer the metrics of etcd, the controller manager and the scheduler through Services.
          - 'Type: boolean. Default: `false`.'
      kube_metrics_textfile_directory:
        type: raw
        description:
          - node-exporter's textfile directory. Set, a timer writes metrics of certificates, backups and timers
            there.
          - 'Type: path on the host. Default: unset. Per host'
      kube_control_plane_extra_files:
        type: raw
        description:
          - Files in `/etc/kubernetes/extra/` that the three components can read. A change restarts them.
          - 'Type: mapping of file name to text, or {src: FILE}. Default: `{}`. Per host, layers, secret'
        no_log: true
