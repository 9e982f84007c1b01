"""Read a host that another installer has set up. Changes nothing."""

from __future__ import annotations

import glob
import json
import os
import re
import ssl
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from .. import commands, files, https, layout, sealing
from ..errors import Failure
from ..etcd import peers
from ..host import processes
from ..host.changes import Changes
from ..host.part import DAEMONS, digest_of
from ..host.processes import Process
from ..pki import pem
from . import archive, cluster_view, old_units
from .carried_files import Cargo
from .findings import APISERVER, CONTAINERD, CONTROLLER_MANAGER, ETCD, KUBELET, REPLACED, Findings, Key, Program

MANIFESTS = f"{layout.KUBERNETES}/manifests"
# What systemd, an image and the kubelet give every process, and the variables that only hold flags.
USUAL_VARIABLES = re.compile(
    r"PATH|HOME|HOSTNAME|USER|LOGNAME|SHELL|LANG|LANGUAGE|LC_\w+|SSL_CERT_FILE|INVOCATION_ID|JOURNAL_STREAM|container|"
    r"NOTIFY_SOCKET|(SYSTEMD|MEMORY_PRESSURE|KUBE|KUBELET|ETCD|ETCDCTL)_\w+|\w+_(SERVICE_HOST|PORT(_\w+)?)"
)
# Keys of 16, 32 and 24 bytes, in base64.
ENCRYPTION_KEY = re.compile(r"(?<![\w+/])([A-Za-z0-9+/]{22}==|[A-Za-z0-9+/]{43}=|[A-Za-z0-9+/]{32}(?![\w+/]))")
LOGIN = re.compile(r"(?im)^\s*['\"]?(username|password|auth|identitytoken|authorization)['\"]?\s*=.*$")
# By its name in layout.CLUSTER_KEYS, the flags that name a key.
KEY_FLAGS = {
    "pki/ca.crt": [(APISERVER, "client-ca-file")],
    "pki/ca.key": [(CONTROLLER_MANAGER, "cluster-signing-key-file")],
    "pki/front-proxy-ca.crt": [(APISERVER, "requestheader-client-ca-file")],
    "pki/etcd/ca.crt": [(ETCD, "trusted-ca-file"), (APISERVER, "etcd-cafile")],
    "pki/sa.key": [(APISERVER, "service-account-signing-key-file")],
    "pki/sa.pub": [(APISERVER, "service-account-key-file")],
    "encryption.yaml": [(APISERVER, "encryption-provider-config")],
}
WRITTEN_TO = ("data-dir", "audit-log-path")


def inspect(order: dict[str, Any], changes: Changes) -> dict[str, Any]:
    """The files that may hold secrets are sealed for `receiver`, if there is one."""
    if saved := archive.load():
        found = replace(saved.findings, is_saved=True, swapped=saved.swapped)
        with suppress(Failure):
            found = replace(found, cluster=_cluster(found))
        return {"findings": asdict(found), "sealed": {}}
    if order["is_ours"]:
        return {"findings": asdict(Findings()), "sealed": {}}
    inspector = _Inspector()
    found = inspector.everything()
    hidden = [name for name, file in found.files.items() if file.text is None and order["receiver"]]
    sealed = {
        found.files[name].digest: sealing.seal(inspector.cargo.contents[name], order["receiver"]) for name in hidden
    }
    return {"findings": asdict(found), "sealed": sealed}


@dataclass
class _Inspector:
    running: dict[str, Process] = field(default_factory=dict)
    cargo: Cargo = field(default_factory=Cargo)
    obstacles: list[str] = field(default_factory=list)

    def everything(self) -> Findings:
        for name, alike in processes.servers().items():
            if alike:
                self.running[name] = alike[0]
            if len(alike) > 1:
                self.obstacles.append(f"It runs {name} more than once, as for a separate store of events. Keep one.")
        self.running.update({name: own for name in (KUBELET, CONTAINERD) if (own := processes.of_unit(DAEMONS[name]))})
        manifests = {
            path: files.text_or_nothing(path) for path in sorted(glob.glob(f"{MANIFESTS}/*")) if os.path.isfile(path)
        }
        programs = {name: self._program(name, process, manifests) for name, process in self.running.items()}
        keys = self._keys()
        server = "".join(re.findall(r"https://[^\s'\"]+", files.text_or_nothing(layout.KUBELET_KUBECONFIG))[:1])
        proxy = next((path for path, text in manifests.items() if re.search(r"\bkube-(nginx|haproxy)\b", text)), "")
        taken = {proxy, *(program.manifest for program in programs.values())}
        served = self._path(APISERVER, "tls-cert-file")
        found = Findings(
            programs=programs,
            files=self.cargo.described(),
            keys=keys,
            encryption=masked(files.text_or_nothing(keys["encryption.yaml"].path)) if "encryption.yaml" in keys else "",
            api_certificate="".join(pem.blocks(files.text_or_nothing(served), pem.CERTIFICATE)[:1]),
            members=self._members(programs[ETCD]) if ETCD in programs else [],
            kubelet_config=self._kubelet_config() if KUBELET in programs else "",
            server=server,
            proxy=proxy,
            static_pods=[os.path.basename(path) for path in manifests if path not in taken],
            **(self._containerd() if CONTAINERD in programs else {}),
        )
        try:
            return replace(found, cluster=_cluster(found), obstacles=self.obstacles)
        except Failure as error:
            said = f"Its API server cannot be asked with {layout.ADMIN_KUBECONFIG}: {str(error).rstrip('.')}."
            return replace(found, obstacles=[*self.obstacles, f"{said} Mend that first."])

    def _flags(self, name: str) -> dict[str, list[str]]:
        process = self.running[name]
        variables = process.environment().items() if name == ETCD else ()
        given = {key[5:].lower().replace("_", "-"): [value] for key, value in variables if key.startswith("ETCD_")}
        return {**given, **process.flags()}

    def _path(self, name: str, flag: str) -> str:
        """On the host."""
        paths = self._flags(name).get(flag, ()) if name in self.running else ()
        return self.running[name].on_host(paths[0]) if paths and paths[0].startswith("/") else ""

    def _program(self, name: str, process: Process, manifests: Mapping[str, str]) -> Program:
        if name == CONTAINERD:
            return Program(process.version())
        flags, digests = self._flags(name), {}
        for flag, values in flags.items():
            named = [value for value in values if value.startswith("/") and process.inside(value).is_file()]
            if flag in WRITTEN_TO:
                flags[flag] = [self._path(name, flag) or values[0]]
            elif named and (flag in REPLACED[name] or name in (ETCD, KUBELET)):
                digests[flag] = [files.sha256(process.inside(value)) for value in named]
            elif named:
                flags[flag] = [self.cargo.take(process, value) if value in named else value for value in values]
        if not process.is_roots:
            self.obstacles.append(f"Its {name} does not run as root, and would lose its keys during the swap.")
        variables = [each for each in process.environment() if not USUAL_VARIABLES.fullmatch(each)]
        if process == processes.of_unit(DAEMONS[name]):
            kept = old_units.kept_text(name)
            extras = [*(each for each in variables if f"{each}=" not in kept), *old_units.lost_directives(name)]
            return Program(process.version(), flags, digests, extras=extras)
        own = [path for path, text in manifests.items() if re.search(rf"""\bcomponent"?: *["']?{name}\b""", text)]
        if len(own) != 1:
            self.obstacles.append(
                f"Its {name} has the manifests {' and '.join(own)}, and the kubelet reads both. Move the copy away."
                if own
                else f"Its {name} is neither a static pod in {MANIFESTS} nor the unit {name}.service."
            )
        text = "".join(manifests[path] for path in own[:1])
        parts = {"hostAliases": "hostAliases" in text, "sidecars": len(re.findall(r'\bimage"?:', text)) > 1}
        extras = [*variables, *(part for part, is_there in parts.items() if is_there)]
        return Program(process.version(), flags, digests, "".join(own[:1]), extras)

    def _keys(self) -> dict[str, Key]:
        paths = {name: next(filter(None, (self._path(*each) for each in ways)), "") for name, ways in KEY_FLAGS.items()}
        paths["pki/ca.crt"] = paths["pki/ca.crt"] or (layout.CA if KUBELET in self.running else "")
        for certificate in (name for name in list(paths) if name.endswith(".crt")):
            stem, key = os.path.splitext(paths[certificate])[0], certificate.replace(".crt", ".key")
            if stem and key not in paths:
                paths[key] = next(filter(os.path.isfile, (f"{stem}.key", f"{stem}-key.pem")), "")
            if os.path.isfile(paths.get(key, "")):
                try:
                    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_cert_chain(paths[certificate], paths[key], lambda: "")
                except OSError:
                    self.obstacles.append(
                        f"{paths[key]} is not the key of {paths[certificate]}. Put the right one there."
                    )
        for path in (path for name, path in paths.items() if name.endswith((".crt", ".pub"))):
            if files.text_or_nothing(path).count("-----BEGIN") > 1:
                self.obstacles.append(f"{path} holds more than one key, as in a rotation. Finish that first.")
        return {name: Key(files.sha256(path), path) for name, path in paths.items() if os.path.isfile(path)}

    def _members(self, etcd: Program) -> list[dict[str, Any]]:
        ca, *pair = (self._path(ETCD, f"peer-{name}-file") for name in ("trusted-ca", "cert", "key"))
        client, peer = (
            ",".join(etcd.flags.get(f"{each}-urls", ())).partition(",")[0]
            for each in ("advertise-client", "initial-advertise-peer")
        )
        if not (ca and all(pair) and client.startswith("https://") and peer.startswith("https://")):
            self.obstacles.append("Its etcd is not set up by flags or variables, with TLS for clients and peers.")
            return []
        with cluster_view.bundled(*(Path(path).read_bytes() for path in pair)) as identity:
            try:
                health = json.loads(https.request(f"{client}/health", ca, identity, timeout=10)[1])
            except (Failure, ValueError) as error:
                health = {"reason": error}
            if health.get("health") != "true":
                self.obstacles.append(f"Its etcd is not healthy: {health.get('reason')}. Mend that first.")
            return peers.members(peer, ca, identity)

    def _kubelet_config(self) -> str:
        path = self._path(KUBELET, "config")
        if os.path.isfile(path) and time.time() - os.path.getmtime(path) < self.running[KUBELET].age - 2:
            self.obstacles.append(f"{path} has changed since its kubelet started. Restart that, or undo the edit.")
        return files.text_or_nothing(path)

    def _containerd(self) -> dict[str, Any]:
        process = self.running[CONTAINERD]
        config = [f"--config={path}" for path in process.flags().get("config", ())]
        own, usual = (
            commands.attempt([process.program, *config, "config", each]).stdout for each in ("dump", "default")
        )
        folders = (path.parent.name for path in Path("/etc/containerd/certs.d").glob("*/hosts.toml"))
        return {"containerd": [LOGIN.sub("", own), usual], "registries": sorted(folders)}


def masked(config: str) -> str:
    return ENCRYPTION_KEY.sub(lambda key: f"digest-{digest_of(key[0])}-{len(key[0])}", config)


def api_url(found: Findings) -> str:
    """kubeadm's certificate does not name 127.0.0.1."""
    return f"https://{found.flag(APISERVER, 'advertise-address')}:{found.flag(APISERVER, 'secure-port', '6443')}"


def _cluster(found: Findings) -> dict[str, Any] | None:
    if APISERVER not in found.programs or "pki/ca.crt" not in found.keys:
        return None
    with cluster_view.as_admin(api_url(found), found.keys["pki/ca.crt"].path) as api:
        return cluster_view.read(api)
