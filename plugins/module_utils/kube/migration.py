"""Have the API server store every object again, and so in its present storage version."""

from __future__ import annotations

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import partial
from urllib.parse import quote, urlencode

from ..errors import Failure
from ..host.changes import Changes
from ..waiting import NotYet, wait_for
from .api import PASSING, Api, Object
from .notes import CONFIG_MAPS

NAME = "keelson-storage-migration"
FORMAT = "1"
PAGE = 500
PATIENCE = 60
METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


@dataclass(frozen=True)
class Resource:
    # The path of its group and version.
    base: str
    plural: str
    # With its group, as kubectl writes it.
    name: str


@dataclass
class Progress:
    """Kept in a ConfigMap, which exists for as long as a migration is due."""

    done: list[str] = field(default_factory=list)
    resource: str = ""
    token: str = ""


def is_due(api: Api) -> bool:
    return bool(api.get(f"{CONFIG_MAPS}/{NAME}"))


def mark_due(api: Api, changes: Changes) -> None:
    if changes.make("note that stored objects are to be migrated"):
        _save(api, Progress())


def migrate(api: Api, changes: Changes) -> list[str]:
    """Returns why objects were left as they are."""
    if not changes.make("rewrite stored objects in their present storage version"):
        return []
    progress = _load(api)
    refusals: list[str] = []
    for resource in stored_resources(partial(api.insist, "GET")):
        if resource.name in progress.done:
            continue
        if progress.resource != resource.name:
            progress.resource, progress.token = resource.name, ""
        while resource.name not in progress.done:
            page = _rewrite_page(api, resource, progress.token, refusals)
            progress.token = page["metadata"].get("continue", "")
            progress.done += [] if progress.token else [resource.name]
            if page.get("items"):
                _save(api, progress)
    api.insist("DELETE", f"{CONFIG_MAPS}/{NAME}")
    return refusals


def rewrite_all(api: Api, resource: Resource) -> list[str]:
    """One resource, with no note of the progress. Returns why objects were left as they are."""
    refusals: list[str] = []
    page = _rewrite_page(api, resource, "", refusals)
    while token := page["metadata"].get("continue"):
        page = _rewrite_page(api, resource, token, refusals)
    return refusals


def _rewrite_page(api: Api, resource: Resource, token: str, refusals: list[str]) -> Object:
    page = wait_for(f"a page of {resource.name}", partial(_page, api, resource, token), PATIENCE)
    with ThreadPoolExecutor(4) as pool:
        refusals += filter(None, pool.map(partial(_rewrite, api, resource), page.get("items") or ()))
    return page


def stored_resources(get: Callable[[str], Object]) -> list[Resource]:
    """Those in the cluster's etcd. Events expire by themselves."""
    services = [each["spec"] for each in get("/apis/apiregistration.k8s.io/v1/apiservices")["items"]]
    found: dict[str, Resource] = {}
    for spec in sorted((spec for spec in services if not spec.get("service")), key=lambda s: -s["versionPriority"]):
        group = spec.get("group", "")
        base = f"/apis/{group}/{spec['version']}" if group else f"/api/{spec['version']}"
        for each in get(base).get("resources", ()):
            if each.get("storageVersionHash") and {"list", "patch"} <= set(each["verbs"]) and each["name"] != "events":
                name = f"{each['name']}.{group}".rstrip(".")
                found.setdefault(name, Resource(base, each["name"], name))
    return [found[name] for name in sorted(found)]


def _page(api: Api, resource: Resource, token: str) -> Object:
    query = urlencode({"limit": PAGE, "continue": token})
    status, answer = api.ask("GET", f"{resource.base}/{resource.plural}?{query}", accept=METADATA_ONLY)
    if status == 404:
        return {"metadata": {}}
    # A token that etcd has compacted away is answered with one that goes on from the same name.
    if status == 200 or (status == 410 and answer.get("metadata", {}).get("continue")):
        return answer
    raise (NotYet if status in PASSING else Failure)(f"Listing {resource.name} was answered with {answer['message']}")


def _rewrite(api: Api, resource: Resource, item: Object) -> str:
    """Why not, or empty. The server writes an unchanged object only if its stored bytes would differ."""
    namespace, name = item["metadata"].get("namespace"), item["metadata"]["name"]
    path = f"{resource.base}/{f'namespaces/{namespace}/' if namespace else ''}{resource.plural}/{quote(name, safe='')}"
    title = f"{resource.name} {f'{namespace}/' if namespace else ''}{name}"

    def attempt() -> str:
        status, answer = api.ask("PATCH", path, {})
        if status in PASSING:
            raise NotYet(f"{answer['message']}. The next run goes on from here.")
        return "" if status < 300 or status == 404 else f"{title} was not rewritten: {answer['message']}"

    return wait_for(f"the API server to store {title}", attempt, PATIENCE)


def _load(api: Api) -> Progress:
    """One of another format is begun anew, which loses nothing."""
    stored = api.insist("GET", f"{CONFIG_MAPS}/{NAME}").get("data", {})
    return Progress(**json.loads(stored["progress"])) if stored.get("format") == FORMAT else Progress()


def _save(api: Api, progress: Progress) -> None:
    api.store(f"{CONFIG_MAPS}/{NAME}", {"data": {"format": FORMAT, "progress": json.dumps(asdict(progress))}})
