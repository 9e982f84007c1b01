"""The files that settings expect to find on a host."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

OF_EXTERNAL_ETCD = ("etcd_external_ca", "etcd_external_certificate", "etcd_external_key")
MIRRORS = "containerd_registries_mirrors"
SETTINGS = ("https_proxy_cert_file", MIRRORS, *OF_EXTERNAL_ETCD)


def named(values: Mapping[str, Any]) -> dict[str, str]:
    """By path, the setting that names it."""
    mirrors = [mirror for entry in values.get(MIRRORS, ()) for mirror in entry.get("mirrors", ())]
    given = [(name, values.get(name)) for name in SETTINGS]
    given += [(MIRRORS, ca) for mirror in mirrors for ca in mirror.get("ca", ())]
    return {value: name for name, value in given if isinstance(value, str)}
