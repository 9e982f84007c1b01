"""A cluster from a few settings, for the tests of add-ons."""

from dataclasses import replace

from ansible_collections.keelson.k8s.plugins.module_utils.host.observation import Observation
from ansible_collections.keelson.k8s.plugins.module_utils.record import ClusterRecord
from ansible_collections.keelson.k8s.plugins.plugin_utils.addons import registry
from ansible_collections.keelson.k8s.plugins.plugin_utils.cluster.spec import Cluster, Host
from ansible_collections.keelson.k8s.plugins.plugin_utils.problems import Problems
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings import parser
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings.core import Settings
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings.declaration import declarations, filled

SOUND_HOST = Observation(
    system={"ID": "debian"},
    machine="x86_64",
    has_systemd=True,
    memory_mb=4096,
    swap=False,
    cgroup_version=2,
    clock_offset=0,
    addresses={},
    mtus={},
    default_address="",
    resolv_conf="/etc/resolv.conf",
    name_servers=["192.0.2.53"],
    listening={},
    foreign=[],
    transport_key="",
)


def cluster(control_planes=1, workers=2, name_servers=None, **settings):
    """Hosts cp1.. and w1.. from 192.0.2.11 up. `name_servers` maps a host to its own, or to None if it is not read."""
    names = [f"cp{number + 1}" for number in range(control_planes)] + [f"w{number + 1}" for number in range(workers)]
    declared, problems = declarations(Settings, *registry.setting_groups().values()), Problems()
    assert set(settings) <= set(declared)
    values = parser.read(declared, dict.fromkeys(names, settings), problems)
    problems.stop_if_any()

    def host(number, name):
        address, servers = f"192.0.2.{11 + number}", (name_servers or {}).get(name, SOUND_HOST.name_servers)
        seen = replace(SOUND_HOST, addresses={f"{address}/24": "eth0"}, default_address=address, name_servers=servers)
        return Host(
            name=name,
            node_name=name,
            address=address,
            is_etcd=name.startswith("cp"),
            is_control_plane=name.startswith("cp"),
            is_worker=name.startswith("w"),
            in_reach=servers is not None,
            settings=filled(Settings, values[name]),
            values=values[name],
            observation=None if servers is None else seen,
        )

    versions = {"kubernetes": "1.34.3", "helm": "3.18.4", "coredns": settings.get("coredns_version", "1.12.1")}
    return Cluster([host(*each) for each in enumerate(names)], ClusterRecord("0" * 32, "test", versions=versions))
