"""Read a host."""

from __future__ import annotations

import glob
import ipaddress
import json
import os
import platform
import re
import shlex
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from .. import commands, files, layout, record, sealing
from ..errors import Failure
from ..etcd import peers, storage
from ..kube import inheritance, load_balancers, migration, nodes, policies
from ..kube.api import Api
from ..pki import pem, rings
from . import changes, drift, firewall, images, kernel, systemd
from .observation import CNI_DIRECTORY, CniFile, EtcdState, Observation, PartState
from .part import Part, all_recorded

OTHER_INSTALLERS = {
    "/etc/kubernetes/manifests/kube-apiserver.yaml": "kubeadm",
    "/var/lib/kubelet/kubeadm-flags.env": "kubeadm",
    "/etc/rancher/k3s": "k3s",
    "/etc/rancher/rke2": "RKE2",
    "/var/lib/k0s": "k0s",
    "/var/snap/microk8s/current": "MicroK8s",
}
SHARED_UNIT_NAMES = ("containerd", "etcd", "kube-apiserver", "kubelet")
# By unit, what it shows to be on.
NEIGHBOURS = {
    **{f"{name}.service": name for name in ("firewalld", "NetworkManager", "systemd-networkd", "docker")},
    "docker.socket": "docker",
    "snap.docker.dockerd.service": "docker",
}


def observe(etcd_data_dir: str, backup_directory: str, paths: Sequence[str], check: bool) -> Observation:
    if not commands.exists("ip"):
        raise Failure("This host lacks the program ip. Install the package iproute2 (iproute on Red Hat).")
    untouched = check and not os.path.exists(layout.STATE)
    with changes.one_at_a_time(unless=untouched):
        transport_key = "" if untouched else sealing.public(sealing.host_key())
        return _observe(etcd_data_dir, backup_directory, paths, transport_key)


def _observe(etcd_data_dir: str, backup_directory: str, paths: Sequence[str], transport_key: str) -> Observation:
    has_systemd = os.path.isdir("/run/systemd/system")
    parts = all_recorded()
    names = {f"{name}.service" for name in SHARED_UNIT_NAMES} | {p.service.unit for p in parts.values() if p.service}
    units = systemd.units(sorted({*names, *NEIGHBOURS})) if has_systemd else {}

    def state(part: Part) -> PartState:
        return drift.state(part, units.get(part.service.unit) if part.service else None)

    with ThreadPoolExecutor(8) as pool:
        states = dict(zip(parts, pool.map(state, parts.values())))
    cluster = record.load()
    etcd = _etcd(etcd_data_dir, states.get("etcd", PartState()))
    is_lost = not cluster and record.has_lost_its_record(parts)
    ours = bool(cluster) or is_lost
    # Another installer's host may lack `cryptography`.
    sound, damaged = rings.judged() if ours else (rings.read(), [])
    resolv_conf = _resolv_conf()
    memory = dict(line.split()[:2] for line in Path("/proc/meminfo").read_text().splitlines())
    routes = json.loads(commands.run(["ip", "-json", "-4", "route", "show", "default"]) or "[]")
    links = json.loads(commands.run(["ip", "-json", "address"]))
    addresses = _addresses(links, "inet")
    return Observation(
        system=_os_release(),
        machine=platform.machine(),
        has_systemd=has_systemd,
        memory_mb=int(memory["MemTotal:"]) >> 10,
        swap=int(memory["SwapTotal:"]) > 0,
        cgroup_version=2 if os.path.exists("/sys/fs/cgroup/cgroup.controllers") else 1,
        addresses=addresses,
        mtus={link["ifname"]: link["mtu"] for link in links if link.get("ifname") in addresses.values()},
        default_address=next((route.get("prefsrc") or _first(addresses, route.get("dev")) for route in routes), ""),
        resolv_conf=resolv_conf,
        name_servers=_name_servers(resolv_conf),
        listening=_listening(),
        binaries=sorted(glob.glob(f"{layout.BINARIES}/*/*/*")),
        foreign=_foreign(parts, units, ours, etcd.has_data and etcd_data_dir),
        transport_key=transport_key,
        glibc=platform.libc_ver()[1],
        addresses6=_addresses(links, "inet6"),
        has_default_route6=bool(commands.attempt(["ip", "-6", "route", "show", "default"]).stdout),
        advertised_to=_advertised_to(set(_addresses(links, "inet6").values())),
        beside=_beside(units),
        late_sysctls=kernel.late_sysctls(),
        drop_in_versions=versions_named(layout.CONTAINERD_DROP_INS),
        absent=[path for path in paths if not os.path.isfile(path)],
        images=images.pinned() if states.get("containerd", PartState()).running else {},
        record=cluster,
        record_is_lost=is_lost,
        restore=record.read_stored(layout.RESTORE_RECORD),
        unpacked_backup=any(Path(layout.RESTORE_WORK).glob("*")) or os.path.exists(layout.RESTORE_RECORD),
        lacks_backup_directory=bool(backup_directory) and _is_missing(backup_directory),
        keys={name: files.sha256(Path(layout.KUBERNETES, name)) for name in sound},
        damaged_keys=damaged,
        rings=rings.public(sound),
        kubelet_certificates=kubelet_certificates(),
        parts=states,
        etcd=etcd,
        enrolled=all(map(os.path.exists, (layout.KUBELET_KUBECONFIG, layout.KUBELET_CLIENT))),
        maintenance=(record.read_stored(layout.MAINTENANCE_RECORD) or {}).get("purpose", ""),
        has_policy_rules=os.path.isdir(layout.POLICY_MARK),
        cni_files=cni_files(CNI_DIRECTORY),
        foreign_logins=[] if "containerd" in parts else _logins(layout.CONTAINERD_CONFIG),
        **_through_the_api(states.get("kube-apiserver", PartState()), bool(cluster and cluster.adoption)),
        # Last, and the controller subtracts its own time.
        clock_offset=time.time(),
    )


def _is_missing(path: str) -> bool:
    """One that cannot be read is not."""
    try:
        os.stat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def _os_release() -> dict[str, str]:
    words = shlex.split(Path("/etc/os-release").read_text(), comments=True)
    fields = dict(word.partition("=")[::2] for word in words)
    return {name: fields.get(name, "") for name in ("ID", "ID_LIKE", "PRETTY_NAME")}


def _addresses(links: list[dict[str, Any]], family: str) -> dict[str, str]:
    return {
        f"{entry['local']}/{entry['prefixlen']}": link["ifname"]
        for link in links
        for entry in link.get("addr_info", ())
        if (entry.get("family"), entry.get("scope")) == (family, "global") and not entry.get("temporary")
    }


def _advertised_to(interfaces: set[str]) -> list[str]:
    return sorted(name for name in interfaces if int(Path("/proc/sys/net/ipv6/conf", name, "accept_ra").read_text()))


def _beside(units: dict[str, systemd.Unit]) -> list[str]:
    found = {NEIGHBOURS[name] for name, unit in units.items() if name in NEIGHBOURS and unit.running}
    signs = {firewall.UFW: firewall.ufw_is_on(), "selinux": os.path.exists("/sys/fs/selinux/enforce")}
    return sorted([*found, *(name for name, is_on in signs.items() if is_on)])


def versions_named(pattern: str) -> dict[str, list[str]]:
    directory = re.compile(rf"{re.escape(layout.BINARIES)}/[\w-]+/[\w.+-]+")
    texts = {path: Path(path).read_text(errors="replace") for path in glob.glob(pattern) if os.path.isfile(path)}
    return {path: directory.findall(re.sub(r"(?m)^\s*#.*", "", text)) for path, text in sorted(texts.items())}


def _logins(config: str) -> list[str]:
    text = files.text_or_nothing(config)
    return re.findall(r"""(?m)^[^#\n]*registry\.configs\.["']?([^"'\]]+?)["']?\.auth\]""", text)


def _first(addresses: dict[str, str], interface: str | None) -> str:
    return next((address.partition("/")[0] for address, on in addresses.items() if on == interface), "")


def _resolv_conf() -> str:
    """A pod cannot reach systemd-resolved's stub on the host's loopback."""
    upstream, usual = "/run/systemd/resolve/resolv.conf", "/etc/resolv.conf"
    if os.path.exists(upstream) and not _name_servers(usual):
        return upstream
    return usual if os.path.exists(usual) else ""


def _name_servers(path: str) -> list[str]:
    text = Path(path).read_text(errors="replace") if os.path.exists(path) else ""
    found = re.findall(r"^\s*nameserver\s+([0-9a-fA-F:.]+)", text, re.MULTILINE)
    return [server for server in found if not _is_loopback(server)]


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return True


def _listening() -> dict[str, str]:
    lines = commands.run(["ss", "--listening", "--tcp", "--numeric", "--processes", "--no-header"]).splitlines()
    return {line.split()[3].rpartition(":")[2]: [*line.split('"'), "a program"][1] for line in lines}


def _foreign(parts: dict[str, Part], units: dict[str, systemd.Unit], ours: bool, etcd_data: str | bool) -> list[str]:
    found = [f"{path} ({installer})" for path, installer in OTHER_INSTALLERS.items() if os.path.exists(path)]
    found += [
        f"{name}.service"
        for name in SHARED_UNIT_NAMES
        if name not in parts and (unit := units.get(f"{name}.service")) and (unit.running or unit.enabled)
    ]
    if not ours:
        found += [path for path in (layout.CA, layout.ETCD_CA, layout.KUBELET_KUBECONFIG) if os.path.exists(path)]
        found += [f"{etcd_data}/member"] if etcd_data else []
    return found


def cni_files(directory: str) -> dict[str, CniFile]:
    found = {}
    for path in Path(directory).glob("*"):
        if path.name.endswith((".conf", ".conflist", ".json")) and not path.is_dir():
            try:
                config = json.loads(path.read_bytes())
                found[path.name] = CniFile(str(config["name"]), str(config.get("plugins", [config])[0]["type"]))
            except (OSError, ValueError, LookupError, TypeError):
                found[path.name] = CniFile()
    return found


def kubelet_certificates() -> dict[str, str]:
    """Without the keys, which lie in the same files."""
    paths = filter(os.path.exists, (layout.KUBELET_CLIENT, layout.KUBELET_SERVING))
    return {path: "".join(pem.blocks(Path(path).read_text(errors="replace"), pem.CERTIFICATE)[:1]) for path in paths}


def _etcd(data_dir: str, state: PartState) -> EtcdState:
    has_data = storage.has_data(data_dir)
    is_sick = has_data and bool(state.digest) and not state.healthy
    return EtcdState(
        has_data=has_data,
        token=peers.data_token(),
        members=peers.members(state.facts["peer_url"]) if state.running and "peer_url" in state.facts else [],
        is_full=state.running and peers.is_full(),
        is_damaged=is_sick and not storage.is_database_whole(data_dir),
        is_crashing=is_sick and systemd.keeps_crashing("etcd.service"),
        free_bytes=files.free_space(data_dir),
    )


def _through_the_api(apiserver: PartState, is_adopted: bool) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if apiserver.healthy:
        api = Api(apiserver.facts["url"])
        with suppress(Failure):
            found = {"nodes": nodes.ranges(api), "migration_due": migration.is_due(api)}
            found["load_balancers"] = load_balancers.assignments(api)
            found["policies"] = policies.read(api)
            found["inherited"] = inheritance.read(api) if is_adopted else {}
    return found
