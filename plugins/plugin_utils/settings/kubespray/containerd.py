"""containerd and its runtimes."""

from __future__ import annotations

import tomllib
from typing import Any

from .. import kinds
from ..declaration import declarations
from ..downloads import RegistrySettings, mirror_url
from ..kinds import anything, boolean, choice, integer, list_of, mapping, matching
from ..parser import Values
from . import facts
from .verdicts import Name, honoured, ignored, into, refused, word

CONFIG, MIRRORS = "containerd_extra_config", "containerd_registries_mirrors"
RUNTIME, IMAGES = (f"io.containerd.cri.v1.{name}" for name in ("runtime", "images"))
RUNC_SHIM = "io.containerd.runc.v2"
# Where containerd 1 had the settings of both.
OLD_CRI = "io.containerd.grpc.v1.cri"
# The one that Kubespray makes: containerd's own, with fewer open files.
USUAL_SPEC = "cri-base.json"

runtime_name = matching("name", r"[a-z0-9]([a-z0-9-]*[a-z0-9])?", "Give lower-case letters, digits and hyphens.")
runtime = kinds.record(
    "runtime",
    {"name": runtime_name, "type": word, "options": mapping, "base_runtime_spec": word, "engine": word, "root": word},
    "name",
    "type",
)
go_duration = matching("duration", r"([0-9.]+(ms|s|m|h))+", "Give a number with a unit, such as 5m.")
SERVER_KEYS: dict[str, dict[str, kinds.Kind[Any]]] = {
    "grpc": {"max_recv_message_size": integer(), "max_send_message_size": integer()},
    "metrics": {"address": word, "grpc_histogram": boolean},
    "debug": {
        "level": choice("trace", "debug", "info", "warn", "warning", "error", "fatal", "panic"),
        "format": choice("text", "json"),
        "address": word,
        "uid": integer(),
        "gid": integer(),
    },
}


def _key(*path: str, kind: kinds.Kind[Any] = word) -> Name:
    return into(CONFIG, *path, kind=kind, per_host=True)


def _runtimes(entries: list[dict[str, Any]], _: Values) -> Values:
    found = {}
    for entry in entries:
        if entry.get("base_runtime_spec", USUAL_SPEC) != USUAL_SPEC:
            raise ValueError(f"No runtime spec is written here. Put one on the hosts, and give its path in {CONFIG}.")
        # Kubespray writes true and false as text.
        options = {
            key: {"true": True, "false": False}.get(str(value).lower(), value)
            for key, value in entry.get("options", {}).items()
        }
        options = {"SystemdCgroup": True, **options} if entry["type"] == RUNC_SHIM else options
        found[entry["name"]] = {"runtime_type": entry["type"], **({"options": options} if options else {})}
    return {CONFIG: {"plugins": {RUNTIME: {"containerd": {"runtimes": found}}}}} if found else {}


@kinds.kind("TOML")
def toml(value: Any) -> dict[str, Any]:
    try:
        return tomllib.loads(kinds.text.parse(value))
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"It is not TOML: {error}.") from None


def _literal(config: dict[str, Any], _: Values) -> Values:
    old = mapping.parse(mapping.parse(config.get("plugins", {})).get(OLD_CRI, {}))
    if moved := sorted(key for key in old if "stream" not in key and key != "disable_tcp_service"):
        raise ValueError(
            f"containerd 2 does not read {' and '.join(moved)} in {OLD_CRI}. Use {RUNTIME} or {IMAGES} or, for "
            f"registries, {MIRRORS} and containerd_registry_auth."
        )
    return {CONFIG: config} if config else {}


def _older_registries(name: str, **options: Any) -> Name:
    @kinds.kind("mapping of registry to URLs")
    def by_registry(value: Any) -> Any:
        # Older still is a list of hosts without TLS.
        value = {host: f"http://{host}" for host in list_of(word).parse(value)} if isinstance(value, list) else value
        return kinds.mapping_of(word, list_of(mirror_url)).parse(value)

    def mirrors(given: dict[str, list[str]], _: Values) -> Values:
        usual = {prefix: [url] for prefix, url in (facts.default(name) or {}).items()}
        entries = [
            {"prefix": prefix, "mirrors": [{"host": url, **options} for url in urls]}
            for prefix, urls in given.items()
            if urls != usual.get(prefix)
        ]
        return {MIRRORS: declarations(RegistrySettings)[MIRRORS].kind.parse(entries)} if entries else {}

    unchecked = ", with `skip_verify`" if options else ""
    return honoured(by_registry, f"Joins `{MIRRORS}`{unchecked}.", mirrors, per_host=True)


NAMES = {
    "containerd_additional_runtimes": honoured(
        list_of(runtime), f"Become runtimes in `{CONFIG}`. Their programs are yours to install.", _runtimes, True
    ),
    "containerd_default_runtime": _key("plugins", RUNTIME, "containerd", "default_runtime_name", kind=runtime_name),
    "containerd_extra_runtime_args": _key("plugins", RUNTIME, kind=mapping),
    "containerd_extra_args": honoured(toml, f"Joins `{CONFIG}`.", _literal, per_host=True),
    "containerd_insecure_registries": _older_registries("containerd_insecure_registries", skip_verify=True),
    "containerd_registries": _older_registries("containerd_registries"),
    "containerd_snapshotter": _key("plugins", IMAGES, "snapshotter"),
    "containerd_image_pull_progress_timeout": _key("plugins", IMAGES, "image_pull_progress_timeout", kind=go_duration),
    "containerd_max_container_log_line_size": _key("plugins", RUNTIME, "max_container_log_line_size", kind=integer(-1)),
    **{
        f"containerd_{key}": _key("plugins", RUNTIME, key, kind=boolean)
        for key in (
            *("enable_unprivileged_ports", "enable_unprivileged_icmp", "enable_selinux", "disable_apparmor"),
            *("tolerate_missing_hugetlb_controller", "disable_hugetlb_controller"),
        )
    },
    "enable_cdi": honoured(boolean, "containerd 2 has CDI on, as with Kubespray.", lambda *_: {}, per_host=True),
    "nri_enabled": honoured(
        boolean,
        f"Switches containerd's plugin for NRI, in `{CONFIG}`.",
        lambda on, _: {CONFIG: {"plugins": {"io.containerd.nri.v1.nri": {"disable": not on}}}},
        per_host=True,
    ),
    "containerd_oom_score": _key("oom_score", kind=integer(-1000, 1000)),
    **{
        f"containerd_{table}_{key}": _key(table, key, kind=kind)
        for table, keys in SERVER_KEYS.items()
        for key, kind in keys.items()
    },
    "containerd_discard_unpacked_layers": honoured(
        anything, "As with Kubespray, it does nothing from containerd 2.1 on.", lambda *_: {}, per_host=True
    ),
    **refused(
        f"Give runc's options, or the path of a runtime spec that is on the hosts, in `{CONFIG}`.",
        "containerd_runc_runtime containerd_base_runtime_specs containerd_default_base_runtime_spec_patch",
    ),
    **refused(
        "No sandboxed runtime is installed. Install it, list it in `containerd_additional_runtimes`, and put its "
        "RuntimeClass in `kube_extra_manifests`.",
        "kata_containers_enabled gvisor_enabled",
    ),
    **ignored("Install it, and list it in `containerd_additional_runtimes`.", "crun_enabled youki_enabled"),
    **ignored("It stays in `/run/containerd`, and holds nothing that outlasts a boot.", "containerd_state_dir"),
    **ignored("The cgroup driver is always systemd.", "containerd_use_systemd_cgroup"),
    **ignored(
        "Pods get containerd's limits, with 1048576 open files. Change them in a drop-in of `containerd.service`.",
        "containerd_limit_* containerd_base_runtime_spec_rlimit_nofile",
    ),
    **ignored("Set OpenTelemetry's variables in a drop-in of `containerd.service`.", "containerd_tracing_*"),
}
