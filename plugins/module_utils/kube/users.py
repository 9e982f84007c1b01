"""People's access. A certificate cannot be revoked, so it names a grant, and nothing is bound to one that has ended."""

from __future__ import annotations

import secrets
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from ..errors import Failure
from ..host.changes import Changes
from . import exposure, notes, quotas
from .api import Api, Object

NOTE = "keelson-users"
RBAC = "/apis/rbac.authorization.k8s.io/v1"
NAMESPACES = "/api/v1/namespaces"
LABEL = "keelson.k8s/user"
KINDS = ("rolebindings", "clusterrolebindings")


@dataclass(frozen=True)
class Outcome:
    # The namespaces and ClusterRoles that grants name, and the cluster lacks.
    lacking: list[str] = field(default_factory=list)
    # The bindings that wait for their namespace.
    waiting: list[str] = field(default_factory=list)
    # About the people who were removed.
    cautions: list[str] = field(default_factory=list)


def identity(api: Api, name: str) -> str:
    """The name under which the API knows the person."""
    if not (grant := notes.load(api, NOTE).get(name)):
        raise Failure(f"The cluster does not know the user {name} yet. Run cluster.yml first.")
    return _identity(name, grant)


def converge(api: Api, users: Mapping[str, Mapping[str, Any]], changes: Changes) -> Outcome:
    known = notes.load(api, NOTE)
    if not (known or users):
        return Outcome()
    ended = {name: _identity(name, grant) for name, grant in sorted(known.items()) if name not in users}
    cautions = _revoke(api, ended, changes) if ended else []
    grants = {name: known.get(name) or secrets.token_hex(6) for name in users}
    if grants != known and changes.make(f"record the users: {', '.join(sorted(grants)) or 'none'}"):
        notes.save(api, NOTE, grants)
    held = {_path(kind, each): each for kind in KINDS for each in _items(api, f"{kind}?labelSelector={LABEL}")}
    wanted = dict(pair for name, user in users.items() for pair in _bindings(name, grants[name], user))
    for path in sorted(held.keys() - wanted.keys()):
        if changes.make(f"delete {path.removeprefix(RBAC)}"):
            api.insist("DELETE", path)
    own = {user["namespace"] for user in users.values() if user["namespace"]}
    named = {each["metadata"].get("namespace") for each in wanted.values()} - {None}
    missing = {name for name in named if not api.insist("GET", f"{NAMESPACES}/{name}")}
    for name in sorted(missing & own):
        if changes.make(f"create the namespace {name}"):
            api.store(f"{NAMESPACES}/{name}", {})
    # Before the bindings, so that nobody is ever without. People who share a namespace give one quota, or none.
    given = {user["namespace"]: user["quota"] for user in users.values() if user["quota"]}
    quotas.converge(api, {name: given.get(name, {}) for name in own}, changes)
    waiting = [path for path, each in wanted.items() if each["metadata"].get("namespace") in missing - own]
    for path, binding in wanted.items():
        is_right = [each["name"] for each in held.get(path, {}).get("subjects", ())] == [binding["subjects"][0]["name"]]
        if path not in waiting and not is_right and changes.make(f"create {path.removeprefix(RBAC)}"):
            api.store(path, binding)
    absent = {each["roleRef"]["name"] for each in wanted.values()}
    absent = {role for role in absent if not api.insist("GET", f"{RBAC}/clusterroles/{role}")}
    lacking = [
        *(f"kube_users names the namespace {name}, which does not exist yet." for name in sorted(missing - own)),
        *(f"kube_users names the ClusterRole {role}, which does not exist yet." for role in sorted(absent)),
    ]
    return Outcome(lacking, [path.removeprefix(RBAC) for path in waiting], cautions)


def _identity(name: str, grant: str) -> str:
    return f"keelson:{name}:{grant}"


def _bindings(name: str, grant: str, user: Mapping[str, Any]) -> Iterator[tuple[str, Object]]:
    own = [{"role": "admin", "namespace": user["namespace"]}] if user["namespace"] else []
    for each in (*own, *user["roles"]):
        place = {"namespace": each["namespace"]} if each["namespace"] else {}
        binding = {
            "metadata": {"name": f"keelson:user:{name}:{each['role']}", "labels": {LABEL: "true"}, **place},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": each["role"]},
            "subjects": [{"kind": "User", "name": _identity(name, grant)}],
        }
        yield _path(KINDS[not place], binding), binding


def _revoke(api: Api, identities: Mapping[str, str], changes: Changes) -> list[str]:
    """Also from the bindings that others have made, or they themselves as admins of a namespace."""
    bindings = {_path(kind, each): each for kind in KINDS for each in _items(api, kind)}
    # First, while the API server can still say what they may do.
    cautions = [exposure.caution(api, name, own, _bound_in(bindings.values(), own)) for name, own in identities.items()]
    changes.make(f"revoke the access of {', '.join(identities)}")
    for path, binding in bindings.items():
        subjects = binding.get("subjects", [])
        kept = [each for each in subjects if each["name"] not in identities.values()]
        if kept != subjects and changes.make(f"take a user out of {path.removeprefix(RBAC)}"):
            api.insist("PATCH", path, {"subjects": kept})
    return list(filter(None, cautions))


def _bound_in(bindings: Collection[Object], identity: str) -> set[str]:
    theirs = (each for each in bindings if any(subject["name"] == identity for subject in each.get("subjects", ())))
    return {each["metadata"].get("namespace", "") for each in theirs}


def _items(api: Api, query: str) -> list[Object]:
    return list(api.insist("GET", f"{RBAC}/{query}")["items"])


def _path(kind: str, binding: Object) -> str:
    namespace, name = binding["metadata"].get("namespace"), binding["metadata"]["name"]
    return f"{RBAC}/{f'namespaces/{namespace}/' if namespace else ''}{kind}/{quote(name, safe=':@')}"
