"""Helm releases. Labels on Helm's own records say whose a release is and what it was made from."""

from __future__ import annotations

import base64
import gzip
import hashlib
import json
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import urljoin

from .. import commands, download, files, proxy
from ..apply import sets
from ..apply.converge import Outcome, Request, converge, read
from ..apply.kubectl import Kubectl
from ..apply.objects import Object, by_key, dig, key, reference_to, stage
from ..apply.sources import Sourced, as_written, parse_value
from ..errors import Failure
from . import masking, post_renderer, rollouts, sources
from .order import BUILT_IN, AddonPlan, Release, Source, Step

OWNER = "keelson.k8s/release"
DIGEST = "keelson.k8s/digest"
# Holds the revision from when a run begins it until it has rolled out.
UNFINISHED = "keelson.k8s/unfinished"
POLICY = "helm.sh/resource-policy"


@dataclass(frozen=True, repr=False)
class Installed:
    """The last revision of a release."""

    record: Object

    def label(self, name: str) -> str:
        return str(self.record["metadata"]["labels"].get(name, ""))

    @property
    def revision(self) -> int:
        return int(self.label("version"))

    def objects(self, kubectl: Kubectl) -> list[Object]:
        """Helm has accepted them, so they are not judged again."""
        stored = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(self.record["data"]["release"]))))
        text = {"name": stored["name"], "text": stored.get("manifest", "")}
        found = as_written(kubectl, Request(texts=[text], namespace=stored["namespace"]))
        return sorted(by_key(item for _, item in found).values(), key=stage)


def installed(kubectl: Kubectl) -> dict[tuple[str, str], Installed]:
    """By namespace and name. Needs no Helm."""
    records = kubectl.query("secrets", "--all-namespaces", "--selector=owner=helm,name,version,status!=superseded")
    ordered = sorted(map(Installed, records), key=lambda each: each.revision)
    return {(each.record["metadata"]["namespace"], each.label("name")): each for each in ordered}


def ensure(kubectl: Kubectl, order: AddonPlan, step: Step, found: Installed | None, check: bool) -> Outcome:
    release = step.release
    assert release
    what, where = f"the Helm release {step.namespace}/{release.name}", f"--namespace={step.namespace}"
    status = found.label("status") if found else "uninstalled"
    if found and status != "uninstalled" and step.name.startswith(BUILT_IN) and found.label(OWNER) != step.name:
        raise Failure(f"It would take over {what}, which is yours. Remove that first, or switch the add-on off.")
    if step.state == "absent":
        if found and status != "uninstalled":
            _refuse_to_delete_adopted(kubectl, found, what)
        if status != "uninstalled" and not check:
            flags = [where, f"--timeout={order.timeout}s", *(["--wait"] if step.wait else [])]
            _helm(kubectl, order, "uninstall", release.name, *flags)
        return _outcome(f"removed {what}" if status != "uninstalled" else "")
    is_as_wanted = found is not None and found.label(DIGEST) == _digest(step, found.revision)
    is_unfinished = found is not None and found.label(UNFINISHED) == found.label("version")
    if status == "deployed" and is_as_wanted and not is_unfinished:
        return _outcome("")
    if status.startswith("pending") and not (is_as_wanted or is_unfinished):
        cure = "uninstall" if status == "pending-install" else "rollback"
        raise Failure(
            f"Somebody else's Helm left {what} {status}. If none is at work on it, "
            f"run `helm {cure} {release.name} {where}`."
        )
    if not check:
        is_made = found and status == "deployed" and is_as_wanted
        _await(kubectl, order, step, found if found and is_made else _upgrade(kubectl, order, step, release, found))
    return _outcome(f"{'installed' if status in ('uninstalled', 'pending-install') else 'upgraded'} {what}")


def _refuse_to_delete_adopted(kubectl: Kubectl, found: Installed, what: str) -> None:
    doomed = [item for item in found.objects(kubectl) if dig(item, "metadata", "annotations", POLICY) != "keep"]
    live, _ = kubectl.fetch([reference_to(item) for item in doomed]) if doomed else ({}, [])
    if adopted := [str(name) for name, item in live.items() if sets.set_of(item)]:
        raise Failure(
            f"Removing {what} would delete {', '.join(adopted)}, which a manifest holds too. "
            f"First upgrade the release so that it gives that the annotation `{POLICY}: keep`, or remove the manifest."
        )


def objects(kubectl: Kubectl, order: AddonPlan, step: Step) -> list[Sourced]:
    """What a first installation would make. Needs no cluster."""
    release = step.release
    assert release
    flags = (f"--namespace={step.namespace}", f"--kube-version={order.kubernetes_version}")
    with tempfile.TemporaryDirectory(prefix="keelson-") as scratch:
        chart = fetch_chart(kubectl, order, release, Path(scratch))
        words = ("template", release.name, chart, "--include-crds", "--skip-tests", *flags)
        text = _helm(kubectl, order, *words, step=step)
    return read(kubectl, Request(texts=[{"name": release.chart.name, "text": text}], namespace=step.namespace))


def _upgrade(kubectl: Kubectl, order: AddonPlan, step: Step, release: Release, found: Installed | None) -> Installed:
    interrupted = found.record if found and found.label("status").startswith("pending") else None
    revision = (found.revision if found else 0) + (0 if interrupted else 1)
    labels = f"--labels={OWNER}={step.name},{DIGEST}={_digest(step, revision)},{UNFINISHED}={revision}"
    # Not --wait, which counts the pods of nodes that are down.
    flags = ["--install", "--create-namespace", "--reset-values", "--history-max=10", labels]
    flags += [f"--namespace={step.namespace}", f"--timeout={order.timeout}s"]
    with tempfile.TemporaryDirectory(prefix="keelson-") as scratch:
        chart = fetch_chart(kubectl, order, release, Path(scratch))
        if interrupted:
            # Helm then makes that revision again and adopts its objects. Uninstalling would delete their data.
            kubectl.delete([reference_to(interrupted)])
        try:
            _helm(kubectl, order, "upgrade", release.name, chart, *flags, step=step)
        except Failure as error:
            left = installed(kubectl).get((step.namespace, release.name))
            why = rollouts.explain(kubectl, left.objects(kubectl)) if left else ""
            raise Failure(f"{error}\n{why}".strip()) from None
    return installed(kubectl)[step.namespace, release.name]


def _await(kubectl: Kubectl, order: AddonPlan, step: Step, made: Installed) -> None:
    if step.wait:
        rollouts.wait(kubectl, made.objects(kubectl), order.timeout, "the release")
    kubectl.run("label", "secret", key(made.record).name, f"--namespace={step.namespace}", f"{UNFINISHED}-")


def discard(kubectl: Kubectl, found: Installed, timeout: float, check: bool) -> Outcome:
    """Remove the release of an add-on that is switched off. Hosts need not have Helm any more."""
    namespace, name = found.record["metadata"]["namespace"], found.label("name")
    objects = [(name, reference_to(item)) for item in found.objects(kubectl)]
    converge(kubectl, Request(state="absent", timeout=timeout), check, objects)
    if not check:
        kubectl.run("delete", "secrets", f"--namespace={namespace}", f"--selector=owner=helm,name={name}")
    return _outcome(f"removed the Helm release {namespace}/{name}")


def _outcome(change: str) -> Outcome:
    return Outcome(bool(change), [change] if change else [], [], [])


def _digest(step: Step, revision: int) -> str:
    """With the revision in it, as Helm carries labels over to an upgrade or rollback made by hand."""
    wanted = asdict(step)["release"]
    if wanted["chart"]["files"]:
        # Where the checkout lies on the controller is no part of the chart.
        del wanted["chart"]["name"]
    if step.patches or step.images:
        wanted["edits"] = [step.patches, step.images]
    return hashlib.sha256(json.dumps([step.name, wanted, revision], sort_keys=True).encode()).hexdigest()[:32]


def fetch_chart(kubectl: Kubectl, order: AddonPlan, release: Release, scratch: Path) -> str:
    chart = release.chart
    if chart.files:
        return sources.unpacked(chart, scratch)
    if chart.url.startswith("oci://"):
        _helm(kubectl, order, "pull", chart.url, f"--version={release.version}", f"--destination={scratch}")
        (archive,) = scratch.iterdir()
        if chart.sha256 and files.sha256(archive) != chart.sha256:
            raise Failure(f"{chart.url} has the checksum {files.sha256(archive)}, not {chart.sha256}.")
        return str(archive)
    if release.version:
        chart = _looked_up(kubectl, chart, release.version, order.mirror)
    (scratch / "chart.tgz").write_bytes(download.read(chart.url, chart.sha256))
    return str(scratch / "chart.tgz")


def _looked_up(kubectl: Kubectl, chart: Source, version: str, mirror: str) -> Source:
    """Helm would neither check the index's digest nor send the index's URLs through the mirror."""
    index = f"{chart.url}/index.yaml"
    name = download.shown(index)
    entries = dig(parse_value(kubectl, name, download.read(index).decode(errors="replace")), "entries", chart.name)
    for entry in entries or ():
        if str(entry.get("version")).removeprefix("v") == version.removeprefix("v") and entry.get("urls"):
            url = urljoin(index, entry["urls"][0])
            if mirror and not url.startswith(f"{mirror}/"):
                url = f"{mirror}/{url.partition('://')[2]}"
            if not (digest := chart.sha256 or str(entry.get("digest") or "").removeprefix("sha256:")):
                raise Failure(f"{name} gives no digest for {chart.name} {version}. Give the archive's as sha256.")
            return Source(chart.name, url=url, sha256=digest)
    others = ", ".join(str(entry.get("version")) for entry in (entries or [])[:5])
    raise Failure(f"{name} lists no chart {chart.name} {version}." + (f" It has {others}." if others else ""))


def _helm(kubectl: Kubectl, order: AddonPlan, *arguments: str, step: Step | None = None) -> str:
    """With `step`, for the commands that render its release."""
    argv = [order.helm, f"--kubeconfig={kubectl.kubeconfig}", *arguments]
    # The hooks before and those after each get the whole timeout.
    timeout = 3 * order.timeout + 60
    if not (step and step.release):
        return commands.run(argv, env=proxy.environment(), timeout=timeout)
    values = step.release.values
    try:
        with post_renderer.offered(kubectl, order.helm, step) as (flags, env):
            stdin = json.dumps(values, ensure_ascii=False)
            return commands.run(
                [*argv, "--values=-", *flags], stdin=stdin, env={**proxy.environment(), **env}, timeout=timeout
            )
    except Failure as error:
        raise Failure(masking.without(set(masking.texts(values)), str(error), "(a value)")) from None
