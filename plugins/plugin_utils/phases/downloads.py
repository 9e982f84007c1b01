"""Whether all that hosts lack can be had from a mirror or a bundle, and which images they load or pull early."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ...module_utils.addons.order import Step
from ...module_utils.apply.objects import Object, dig
from ...module_utils.errors import Failure
from ...module_utils.host import images
from ..addons import registry
from ..addons.base import as_json
from ..bundle import image_names, index, inline
from ..cluster.spec import Host
from ..components import containerd, proxy, work
from ..phases import steps
from ..problems import listed
from .plan import ClusterPlan


def add_to(plan: ClusterPlan, template: Callable[[str], str], restoring: bool) -> None:
    """Other servers are not asked in advance: one that is up now says little about the next minute."""
    directory = plan.cluster.settings.bundle_dir
    try:
        bundle = index.load(directory) if directory else None
    except Failure as error:
        plan.problems.refuse(str(error), setting="bundle_dir")
        return
    wanted, lacking = [], []
    if bundle:
        addons = registry.steps(plan.cluster, template) if "addons" in plan.roles else []
        lacking += [key for step in addons for key in inline.keys(step) if not bundle.file(key)]
        # Those of other manifests were gathered with the manifests.
        wanted = image_names.named_in(_as_defined(addons))
        wanted += [*plan.cluster.settings.bundle_images, *(registry.more_images(plan.cluster) if addons else ())]
    for host in plan.hosts:
        due = [part for parts in plan.parts_in_roles(host).values() for part in parts if work.need(host, [part])]
        downloads = [each for part in due if not work.is_staged(host, part) for each in part.downloads]
        urls, packages = [], []
        if bundle:
            lacking += [each.upstream for each in downloads if not bundle.file(each.upstream)]
            lacking += _plan_images(plan, host, bundle, wanted) if host.is_node else []
            packages = sorted({name for part in due for name in part.packages})
        elif host.settings.download_mirror:
            urls = sorted(
                {url for each in downloads for url in (each.url, *([] if each.sha256 else [each.checksum_url]))}
            )
        # In check mode, a blank host has no key for which to seal the proxy's password.
        if (urls or packages) and (host.seen.transport_key or not proxy.variables(host)):
            plan[steps.REACH][host.name] = {"urls": urls, "packages": packages, "proxy": work.sealed_proxy(host)}
    if lacking:
        # A restore has stopped the old cluster by now, and its nodes may well hold the images.
        (plan.problems.warn if restoring else plan.problems.refuse)(
            f"The bundle in {directory} lacks {listed(lacking)}. Run the playbook bundle with this inventory."
        )


def add_early_pulls_to(plan: ClusterPlan, template: Callable[[str], str]) -> None:
    """What every node runs, for those that download a kubelet. The site's link is idle while the servers start."""
    cluster = plan.cluster
    hosts = [
        host
        for host in plan.hosts
        if any(not work.is_staged(host, part) for part in plan.parts_in_roles(host).get("node", ()))
        and containerd.pulls_like_ctr(host)
    ]
    if hosts and not cluster.settings.bundle_dir:
        objects = _as_defined(step for step in registry.steps(cluster, template) if not step.is_foreign)
        pods = [dig(each, "spec", "template", "spec") for each in objects if each["kind"] == "DaemonSet"]
        names = image_names.named_in([pod for pod in pods if pod.get("priorityClassName") == "system-node-critical"])
        for host in hosts:
            own = map(image_names.full_name, (containerd.sandbox_image(cluster, host), *names))
            plan[steps.EARLY_PULL][host.name] = {"early_pulls": list(dict.fromkeys(own))}


def _as_defined(addons: Iterable[Step]) -> list[Object]:
    """The objects that the add-ons define themselves, where no setting replaces an image."""
    return [
        each for step in addons if not (step.images or "image" in as_json(step.patches)) for each in step.definitions
    ]


def _plan_images(plan: ClusterPlan, host: Host, bundle: index.Index, wanted: list[str]) -> list[str]:
    """Returns those that the bundle lacks."""
    held, loaded = bundle.images.get(host.arch, {}), host.seen.images
    due = {name: entry for name, entry in held.items() if loaded.get(name) != images.mark(entry.sha256)}
    released = sorted(loaded.keys() - held.keys())
    if "containerd" in plan.roles and (due or released):
        archives = {name: {"url": bundle.url(entry), "sha256": entry.sha256} for name, entry in due.items()}
        plan[steps.IMAGES][host.name] = {"archives": archives, "released": released}
    own = (containerd.sandbox_image(plan.cluster, host), *image_names.named_in(host.settings.kubelet_static_pods))
    needed = map(image_names.full_name, filter(None, (*own, *wanted)))
    gone = [name for name, entry in due.items() if not bundle.path(entry).is_file()]
    return [f"{name} for {host.arch}" for name in (*(name for name in needed if name not in held), *gone)]
