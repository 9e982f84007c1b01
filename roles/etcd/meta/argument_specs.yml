---
# Generated from the declarations by `make docs`.
argument_specs:
  settings:
    short_description: The settings of the role etcd
    description: For reference. Include the role without tasks_from; it validates all settings itself.
    options:
      etcd_external_endpoints:
        type: raw
        description:
          - Client URLs of an etcd that others run. Set, no host runs a member.
          - 'Type: list of https://HOST:PORT. Default: `[]`.'
      etcd_external_ca:
        type: raw
        description:
          - Its CA. A renewed one restarts the API servers in turn.
          - 'Type: PEM text, {src: FILE}, or a path on the host. Default: unset. Per host, secret'
        no_log: true
      etcd_external_certificate:
        type: raw
        description:
          - The client certificate. A renewed one restarts the API servers in turn.
          - 'Type: PEM text, {src: FILE}, or a path on the host. Default: unset. Per host, secret'
        no_log: true
      etcd_external_key:
        type: raw
        description:
          - Its key.
          - 'Type: PEM text, {src: FILE}, or a path on the host. Default: unset. Per host, secret'
        no_log: true
      etcd_version:
        type: raw
        description:
          - Version of etcd. Unset, it keeps what the cluster runs; a new cluster gets the catalogue's.
          - 'Type: version. Default: unset.'
      etcd_skip_version_check:
        type: raw
        description:
          - Only warn of an etcd version that is not supported.
          - 'Type: boolean. Default: `false`.'
      etcd_member_name:
        type: raw
        description:
          - Name of the member. Unset, it is the node name.
          - 'Type: name. Default: unset. Per host'
      etcd_data_dir:
        type: raw
        description:
          - Data directory; may be a mount.
          - 'Type: path on the host. Default: `/var/lib/etcd`. Per host'
      etcd_advertise_address:
        type: raw
        description:
          - Address at which peers and clients reach the member. Unset, it is `ip`.
          - 'Type: address. Default: unset. Per host'
      etcd_listen_client_addresses:
        type: raw
        description:
          - 'Where it listens on 2379. Unset: the advertised one and loopback.'
          - 'Type: list of address. Default: `[]`. Per host'
      etcd_listen_peer_addresses:
        type: raw
        description:
          - 'Where it listens on 2380. Unset: the advertised one and loopback.'
          - 'Type: list of address. Default: `[]`. Per host'
      etcd_metrics_addresses:
        type: raw
        description:
          - Where it serves metrics, in plain HTTP.
          - 'Type: list of address. Default: `["127.0.0.1"]`. Per host'
      etcd_metrics_port:
        type: raw
        description:
          - Port of the metrics.
          - 'Type: integer. Default: `2381`. Per host'
      etcd_heartbeat_interval:
        type: raw
        description:
          - Milliseconds between heartbeats.
          - 'Type: integer. Default: `250`.'
      etcd_election_timeout:
        type: raw
        description:
          - Milliseconds; at least five heartbeats.
          - 'Type: integer. Default: `2500`.'
      etcd_snapshot_count:
        type: raw
        description:
          - Commits between Raft snapshots.
          - 'Type: integer. Default: `10000`.'
      etcd_quota_backend_bytes:
        type: raw
        description:
          - Limit of the database's size.
          - 'Type: integer. Default: `2147483648`.'
      etcd_extra_args:
        type: raw
        description:
          - More flags of etcd.
          - 'Type: mapping of flag to value or values. Default: `{}`. Per host, layers'
      etcd_extra_vars:
        type: raw
        description:
          - More environment variables of etcd.
          - 'Type: mapping of name to text. Default: `{}`. Per host, layers'
