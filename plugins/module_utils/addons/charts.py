"""Fetch a release's chart.

Helm pulls from registries. It is not sent to a repository, where it would neither check the index's digest nor use the
mirror, and would take a login along a redirect to a subdomain or another port.
"""

from __future__ import annotations

import re
from pathlib import Path
from urllib.parse import urljoin, urlsplit

from .. import download, files, proxy, servers
from ..apply.kubectl import Kubectl
from ..apply.objects import dig
from ..apply.sources import parse_value
from ..errors import Failure
from . import helm_command, sources
from .order import AddonPlan, Release, Source

OCI = "oci://"
BARRED = ("unauthorized", "denied", "credential not found", "code 401", "code 403")


def fetch(kubectl: Kubectl, order: AddonPlan, release: Release, scratch: Path) -> str:
    """The path of a directory or an archive in `scratch`, which is empty."""
    chart = release.chart
    if chart.files:
        return sources.unpacked(chart, scratch)
    if chart.url.startswith(OCI):
        return _pulled(kubectl, order, chart, release.version, scratch)
    if release.version:
        chart, version = _looked_up(kubectl, order, chart, release.version)
        if chart.url.startswith(OCI):
            return _pulled(kubectl, order, chart, version, scratch)
    (scratch / "chart.tgz").write_bytes(download.read(chart.url, chart.sha256))
    return str(scratch / "chart.tgz")


def _pulled(kubectl: Kubectl, order: AddonPlan, chart: Source, version: str, scratch: Path) -> str:
    url = servers.registry_url(chart.url.removeprefix(OCI))
    flags = [f"--destination={scratch}", *(["--plain-http"] if url.startswith("http:") else [])]
    flags += [f"--version={version}"] if version else []
    try:
        with servers.registry_environment(url, proxy.environment()) as env:
            download.by_program(chart.url, lambda: helm_command.run(kubectl, order, "pull", chart.url, *flags, env=env))
    except Failure as error:
        is_untrusted, is_barred = "x509: " in str(error), any(words in str(error).lower() for words in BARRED)
        remedy = servers.remedy(url, is_untrusted) if is_untrusted or is_barred else ""
        raise Failure(f"Cannot pull {chart.url}. {str(error).rstrip('.')}.{remedy}") from None
    (archive,) = scratch.iterdir()
    if chart.sha256 and files.sha256(archive) != chart.sha256:
        raise Failure(f"{chart.url} has the checksum {files.sha256(archive)}, not {chart.sha256}.")
    return str(archive)


def _looked_up(kubectl: Kubectl, order: AddonPlan, chart: Source, version: str) -> tuple[Source, str]:
    """With the tag to ask a registry for, if the index names one without."""
    index = f"{chart.url}/index.yaml"
    name = download.shown(index)
    text = download.read(index).decode("utf-8-sig", errors="replace")
    # Parsing all of a large index takes half a gigabyte. This is how Helm lays one out.
    if section := re.search(rf"(?m)^  {re.escape(chart.name)}:\n(?:(?:  - .*|    .*|)\n)+(?=[^ ]|  [^ -]|\Z)", text):
        text = f"entries:\n{section[0]}"
    entries = dig(parse_value(kubectl, name, text), "entries", chart.name)
    for entry in entries or ():
        if str(entry.get("version")).removeprefix("v") == version.removeprefix("v") and entry.get("urls"):
            url = urljoin(index, entry["urls"][0])
            if url.startswith(OCI):
                # A registry names its content by digest, and Helm checks that.
                is_tagged = ":" in url.rpartition("/")[2]
                return Source(chart.name, url=url, sha256=chart.sha256), "" if is_tagged else str(entry["version"])
            if urlsplit(url).hostname != urlsplit(index).hostname:
                url = servers.through(order.mirror, url, order.servers)
            if not (digest := chart.sha256 or str(entry.get("digest") or "").removeprefix("sha256:")):
                raise Failure(f"{name} gives no digest for {chart.name} {version}. Give the archive's as sha256.")
            return Source(chart.name, url=url, sha256=digest), ""
    others = ", ".join(str(entry.get("version")) for entry in (entries or [])[:5])
    raise Failure(f"{name} lists no chart {chart.name} {version}." + (f" It has {others}." if others else ""))
