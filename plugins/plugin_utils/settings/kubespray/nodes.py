"""The kubelet, the kernel, and the rest of a host."""

from __future__ import annotations

import re
import shlex
from typing import Any

from .. import core, downloads, kinds
from ..kinds import Kind, boolean, integer, list_of
from ..parser import Values
from .verdicts import (
    Name,
    detail,
    doubtful,
    flag,
    folded,
    given,
    go_duration,
    honoured,
    ignored,
    into,
    refused,
    unless_default,
    with_loopback,
    word,
)

CONFIG = "kubelet_config_extra_args"
RESOURCES = ("cpu", "memory", "ephemeral-storage", "pid")
# What the kubelet would set by itself, and with protectKernelDefaults has to find.
KERNEL_DEFAULTS = {
    "kernel.keys.root_maxbytes": "25000000",
    "kernel.keys.root_maxkeys": "1000000",
    "kernel.panic": "10",
    "kernel.panic_on_oops": "1",
    "vm.overcommit_memory": "1",
    "vm.panic_on_oom": "0",
}
FIELDS: dict[str, tuple[str, Kind[Any]]] = {
    "kube_read_only_port": ("readOnlyPort", integer(0, 65535)),
    "kubelet_bind_address": ("address", kinds.name_or_address),
    "kubelet_healthz_port": ("healthzPort", integer(0, 65535)),
    "kubelet_healthz_bind_address": ("healthzBindAddress", with_loopback),
    "kubelet_event_record_qps": ("eventRecordQPS", integer()),
    "kubelet_streaming_connection_idle_timeout": ("streamingConnectionIdleTimeout", go_duration),
    "kubelet_make_iptables_util_chains": ("makeIPTablesUtilChains", boolean),
    "kubelet_seccomp_default": ("seccompDefault", boolean),
    "kubelet_pod_pids_limit": ("podPidsLimit", integer(-1)),
    "kubelet_status_update_frequency": ("nodeStatusUpdateFrequency", go_duration),
    "kubelet_logfiles_max_nr": ("containerLogMaxFiles", integer(2)),
    "kubelet_logfiles_max_size": ("containerLogMaxSize", word),
    "kubelet_image_gc_high_threshold": ("imageGCHighThresholdPercent", integer(0, 100)),
    "kubelet_image_gc_low_threshold": ("imageGCLowThresholdPercent", integer(0, 100)),
    "kubelet_cpu_manager_policy": ("cpuManagerPolicy", kinds.choice("none", "static")),
    "kubelet_cpu_manager_policy_options": ("cpuManagerPolicyOptions", kinds.mapping_of(word, word)),
    "kubelet_topology_manager_policy": (
        "topologyManagerPolicy",
        kinds.choice("none", "best-effort", "restricted", "single-numa-node"),
    ),
    "kubelet_topology_manager_scope": ("topologyManagerScope", kinds.choice("container", "pod")),
    "kubelet_fail_cgroup_v1": ("failCgroupV1", boolean),
}
_sysctl = kinds.record("sysctl", {"name": core.sysctl_key, "value": core.sysctl_value}, "name", "value")


@kinds.kind("list of flags")
def _flags(given: Any) -> dict[str, list[str]]:
    if isinstance(given, str) and given.lstrip().startswith("-"):
        # A command line, whose values may hold commas.
        given = [" ".join(shlex.split(each)) for each in re.split(r"\s+(?=--)", given.strip())]
    found: dict[str, list[str]] = {}
    for each in filter(None, list_of(word).parse(given)):
        name, *value = each.replace("=", " ", "=" in each.split()[0]).split(" ", 1)
        found.setdefault(kinds.flag_name.parse(name), []).extend(value or ["true"])
    return found


def _amount(whose: str, resource: str) -> str:
    return f"{whose}_{resource.replace('-', '_')}_reserved"


def _reserved(whose: str) -> Name:
    def effect(on: bool, values: Values) -> Values:
        amounts = {resource: str(given(_amount(whose, resource), values)) for resource in RESOURCES}
        return {CONFIG: {f"{whose}Reserved": amounts}} if on else {}

    words = "True reserves Kubespray's amounts where none is set. The daemons get no cgroup of their own."
    return honoured(boolean, words, effect, per_host=True)


def _enforced(written: list[str], _: Values) -> Values:
    kinds_of = [each for each in written if each != '""']
    if not {"pods", "none"}.issuperset(kinds_of):
        raise ValueError(
            f"The daemons have no cgroup of their own. Make one, and set it with enforceNodeAllocatable in {CONFIG}."
        )
    return {CONFIG: {"enforceNodeAllocatable": kinds_of}} if kinds_of else {}


def _swap(fails: bool, values: Values) -> Values:
    if fails:
        return {"host_swap": "disable"}
    return {"host_swap": "keep", CONFIG: {"memorySwap": {"swapBehavior": given("kubelet_swap_behavior", values)}}}


def _shutdown(_: Any, values: Values) -> Values:
    whole, critical = (given(f"kubelet_shutdown_grace_period{part}", values) for part in ("", "_critical_pods"))
    if kinds.duration.parse(critical) > kinds.duration.parse(whole):
        raise ValueError(f"The critical pods' {critical} are part of the whole {whole}. Give them no more than that.")
    return {CONFIG: {"shutdownGracePeriod": whole, "shutdownGracePeriodCriticalPods": critical}}


def _parallel_pulls(count: int, _: Values) -> Values:
    return {CONFIG: {"maxParallelImagePulls": count, "serializeImagePulls": count == 1}}


def _tracing(on: bool, values: Values) -> Values:
    endpoint, rate = (given(f"kubelet_tracing_{part}", values) for part in ("endpoint", "sampling_rate_per_million"))
    return {CONFIG: {"tracing": {"endpoint": endpoint, "samplingRatePerMillion": rate}}} if on else {}


def _cloud(provider: str, values: Values) -> Values:
    if (provider, values.get("external_cloud_provider")) != ("external", "manual"):
        raise ValueError(
            "No cloud controller is installed. Bring yours with kube_extra_manifests, and set cloud_provider: external "
            "and external_cloud_provider: manual."
        )
    return {"kubelet_extra_args": {"cloud-provider": [provider]}}


def _other_address(own: str) -> Name:
    def differs(address: str, values: Values) -> bool:
        if values.get(own, address) != address:
            raise ValueError(f"Other hosts use {own}. For etcd behind NAT there is etcd_advertise_address.")
        return own not in values

    return doubtful(folded, f"Other hosts use `{own}`. An address that differs from it is refused.", differs)


NAMES = {
    "access_ip": _other_address("ip"),
    "access_ip6": _other_address("ip6"),
    **refused("Set `kubelet_config_extra_args` for the group `kube_node`.", "kubelet_node_config_extra_args"),
    **refused("A node's addresses are `ip` and `ip6`.", "kubelet_address"),
    **refused("Only containerd is installed.", "container_manager"),
    "cloud_provider": honoured(
        folded, "`external` with `manual` becomes the kubelet's flag. Bring the controller yourself.", _cloud, True
    ),
    "external_cloud_provider": detail(folded, "cloud_provider"),
    "kubelet_custom_flags": into("kubelet_extra_args", kind=_flags, per_host=True),
    **unless_default("kube_log_level", flag("v", integer(), "kubelet_extra_args")),
    **unless_default("kube_resolv_conf", into(CONFIG, "resolvConf", kind=kinds.host_path, per_host=True)),
    **{name: into(CONFIG, field, kind=kind, per_host=True) for name, (field, kind) in FIELDS.items()},
    **{
        _amount(whose, resource): into(CONFIG, f"{whose}Reserved", resource, per_host=True)
        for whose in ("kube", "system")
        for resource in RESOURCES
    },
    **{f"{whose}_reserved": _reserved(whose) for whose in ("kube", "system")},
    "kubelet_enforce_node_allocatable": honoured(list_of(folded), "`pods` or `none`.", _enforced, per_host=True),
    "eviction_hard": honoured(
        kinds.mapping_of(word, word),
        f"Becomes `evictionHard` in `{CONFIG}`.",
        lambda limits, _: {CONFIG: {"evictionHard": limits}} if limits else {},
        per_host=True,
    ),
    **ignored(
        "Set the plain name in the variables of the group.",
        "kube_master_* system_master_* eviction_hard_control_plane kubelet_node_*",
    ),
    "kubelet_protect_kernel_defaults": honoured(
        boolean,
        "Becomes `protectKernelDefaults`, and the six `host_sysctls` that it needs.",
        lambda on, _: {CONFIG: {"protectKernelDefaults": True}, "host_sysctls": KERNEL_DEFAULTS} if on else {},
        per_host=True,
    ),
    "kubelet_fail_swap_on": honoured(boolean, "Becomes `host_swap`: `disable`, or `keep`.", _swap, per_host=True),
    "kubelet_swap_behavior": detail(
        kinds.matching("behaviour", "LimitedSwap|NoSwap", "Use LimitedSwap or NoSwap."), "kubelet_fail_swap_on", True
    ),
    **dict.fromkeys(
        ("kubelet_shutdown_grace_period", "kubelet_shutdown_grace_period_critical_pods"),
        honoured(go_duration, "Pods get this time when their node shuts down.", _shutdown, per_host=True),
    ),
    "kubelet_max_parallel_image_pulls": honoured(
        integer(1), "So many images are pulled at once.", _parallel_pulls, True
    ),
    "kubelet_tracing": honoured(boolean, "The kubelet sends traces.", _tracing, per_host=True),
    "kubelet_tracing_endpoint": detail(word, "kubelet_tracing", per_host=True),
    "kubelet_tracing_sampling_rate_per_million": detail(integer(0, 10**6), "kubelet_tracing", per_host=True),
    **ignored(
        "Always on.",
        "kubelet_authentication_token_webhook kubelet_authorization_mode_webhook kubelet_rotate_certificates "
        "kubelet_rotate_server_certificates kubelet_csr_approver_enabled",
        harmless=(True,),
    ),
    **ignored("The kubelet and containerd use systemd's cgroups.", "kubelet_cgroup_driver", harmless=("systemd",)),
    "additional_sysctl": honoured(
        list_of(_sysctl),
        "Joins `host_sysctls`.",
        lambda listed, _: {"host_sysctls": {each["name"]: each["value"] for each in listed}} if listed else {},
        per_host=True,
    ),
    **refused(
        "SELinux stays in the mode that it has. Set that on the hosts.",
        "preinstall_selinux_state",
        harmless=("disabled",),
    ),
    **ignored(
        "Clocks and updates are left to you. `host_packages` can install chrony.",
        "ntp_enabled ntp_timezone system_upgrade",
    ),
    **ignored(
        "Programs and files have [fixed places](architecture.md).",
        "bin_dir kube_config_dir kube_cert_dir kube_manifest_dir",
    ),
    **refused(
        "A run does not stop to ask. Upgrade some hosts at a time with `--limit`, or set `kube_maintenance_check`.",
        "upgrade_node_confirm upgrade_node_post_upgrade_confirm",
    ),
    "files_repo": into("download_mirror", kind=kinds.url, per_host=True),
    "registry_host": honoured(
        downloads.repository,
        "Becomes the default of each registry's `*_image_repo`.",
        lambda host, _: dict.fromkeys(downloads.IMAGE_REPOSITORIES.values(), host),
        per_host=True,
    ),
    **ignored("Set `download_mirror` or `files_repo`.", "*_download_url"),
    **ignored(
        "Set the registry's `*_image_repo`, or the add-on's `*_images` and `*_version`.", "*_image_repo *_image_tag"
    ),
    **refused(
        "Give the digest in `download_checksums`.",
        "kubelet_binary_checksum kubectl_binary_checksum etcd_binary_checksum cni_binary_checksum "
        "crictl_binary_checksum helm_archive_checksum runc_binary_checksum",
    ),
    **ignored("Use [a bundle](air-gap.md).", "download_force_cache"),
    **ignored("With `download_run_once`, it is always the controller that downloads.", "download_localhost"),
    **ignored("No list of hosts is needed, so none is made.", "no_proxy_exclude_workers"),
}
