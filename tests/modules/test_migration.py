"""Storage version migration against a real API server, judged by the bytes in its etcd."""

import json

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils import commands
from ansible_collections.keelson.k8s.plugins.module_utils.host.changes import Changes
from ansible_collections.keelson.k8s.plugins.module_utils.kube import migration
from ansible_collections.keelson.k8s.plugins.module_utils.waiting import NotYet, wait_for
from lab import tools

GROUP = "migration.example.com"
DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
WIDGETS = f"/apis/{GROUP}/v1/namespaces/default/widgets"


def versions(stored):
    schema = {"openAPIV3Schema": {"type": "object"}}
    return [{"name": name, "served": True, "storage": name == stored, "schema": schema} for name in ("v1", "v2")]


def test_objects_are_rewritten_page_by_page_and_a_cut_run_goes_on_where_it_was(api, apiserver, monkeypatch):
    def in_etcd():
        etcdctl = [str(tools.directory() / "etcdctl"), f"--endpoints={apiserver.etcd}"]
        values = commands.run([*etcdctl, "get", "--prefix", "--print-value-only", f"/registry/{GROUP}/"])
        return [json.loads(line)["apiVersion"].partition("/")[2] for line in values.splitlines() if line]

    def stored_as(version):
        status, _ = api.ask("POST", WIDGETS, {**widget, "metadata": {"name": "z"}})
        found = in_etcd()
        api.call("DELETE", f"{WIDGETS}/z")
        if status != 201 or found[-1] != version:
            raise NotYet(f"{status}, {found}")

    widget = {"apiVersion": f"{GROUP}/v1", "kind": "Widget"}
    spec = {"group": GROUP, "scope": "Namespaced", "names": {"plural": "widgets", "kind": "Widget"}}
    api.call(
        "POST", DEFINITIONS, {"metadata": {"name": f"widgets.{GROUP}"}, "spec": {**spec, "versions": versions("v1")}}
    )
    wait_for("the definition", lambda: stored_as("v1"), 60)
    for number in range(7):
        api.call("POST", WIDGETS, {**widget, "metadata": {"name": f"w{number}"}})
    api.call("PATCH", f"{DEFINITIONS}/widgets.{GROUP}", {"spec": {"versions": versions("v2")}})
    wait_for("the new storage version", lambda: stored_as("v2"), 60)

    found = [each for each in migration.stored_resources(api.get) if each.name in (f"widgets.{GROUP}", "namespaces")]
    rewrite, seen = migration._rewrite, []

    def cut(api, resource, item):
        if item["metadata"]["name"] == "w3":
            raise KeyboardInterrupt
        return rewrite(api, resource, item)

    monkeypatch.setattr(migration, "PAGE", 3)
    monkeypatch.setattr(migration, "stored_resources", lambda _: found)
    monkeypatch.setattr(migration, "_rewrite", cut)
    migration.migrate(api, Changes(check=True))
    assert in_etcd() == ["v1"] * 7
    with pytest.raises(KeyboardInterrupt):
        migration.migrate(api, Changes(check=False))
    assert migration.is_due(api) and in_etcd()[:4] == ["v2", "v2", "v2", "v1"]
    monkeypatch.setattr(
        migration, "_rewrite", lambda *given: seen.append(given[2]["metadata"]["name"]) or rewrite(*given)
    )
    assert migration.migrate(api, Changes(check=False)) == []
    assert sorted(seen) == ["w3", "w4", "w5", "w6"]
    assert in_etcd() == ["v2"] * 7 and not migration.is_due(api)
    api.call("DELETE", f"{DEFINITIONS}/widgets.{GROUP}")
