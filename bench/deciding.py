"""What deciding and planning cost the controller, on generated inventories."""

import json
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from ipaddress import ip_address
from pathlib import Path

from bench import rig
from tests.unit.fleet import Fleet

PLAYBOOK = Path(__file__).with_name("deciding.yml")
SIZES = (20, 200, 2000)
# With `bridge`, every node has a route to every other.
BRIDGED = (200, 1000)


def table() -> Iterator[str]:
    yield f"{'hosts':>6}{'run':>18}{'seconds':>9}{'MiB':>7}"
    for size in SIZES:
        fleet = _fleet(size, "flannel")
        # It only grows with the hosts, and would take minutes.
        if size != SIZES[-1]:
            yield _row(fleet, "empty task", "empty")
        yield _row(fleet, "decide, blank", "decide")
        yield _row(fleet.converge(), "decide, running", "decide")
    for size in BRIDGED:
        yield _row(_fleet(size, "bridge"), "blank, bridge", "decide")


def _fleet(size: int, network: str) -> Fleet:
    fleet = Fleet("cp1", kube_pods_subnet="10.128.0.0/12", kube_network_plugin=network, kubeconfig_localhost=False)
    for number, name in enumerate(["cp1", "cp2", "cp3", *(f"w{each}" for each in range(1, size - 2))], 1):
        address = str(ip_address("10.1.0.0") + number)
        fleet.add(name, address=address).finds(name, addresses={f"{address}/16": "eth0"})
    fleet.with_transport_keys()
    return fleet


def _row(fleet: Fleet, name: str, tag: str) -> str:
    with tempfile.TemporaryDirectory() as directory:
        inventory = Path(directory, "hosts.json")
        inventory.write_text(json.dumps(inventory_of(fleet)))
        command = (Path(sys.executable).with_name("ansible-playbook"), "-i", inventory, PLAYBOOK, "--tags")
        loading, whole = (rig.measure(each, [*command, each], Path(directory)) for each in ("no_task", tag))
    return f"{len(fleet.seen):6}{name:>18}{whole.seconds - loading.seconds:9.1f}{whole.mebibytes:7.0f}"


def inventory_of(fleet: Fleet) -> dict[str, object]:
    groups: dict[str, dict[str, object]] = {}
    for name, (group,) in fleet.groups.items():
        seen = {"observation": asdict(fleet.seen[name])}
        groups.setdefault(group, {})[name] = {"ansible_host": fleet.addresses[name], "keelson_seen": seen}
    children = {group: {"hosts": hosts} for group, hosts in groups.items()}
    return {"all": {"vars": {**fleet.settings, "keelson_seen_outside": {}}, "children": children}}
