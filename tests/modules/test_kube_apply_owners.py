"""Whose fields an apply removes, and whose it leaves."""

import json
from dataclasses import replace

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.apply import ownership
from ansible_collections.keelson.k8s.plugins.module_utils.apply.converge import Request, converge
from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from tests.modules.applying import PASSWORD, crd, settle, thing, workload


def labelled(kind, name, api_version="v1", **labels):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "labels": labels}}


@pytest.fixture
def get(kubectl, name):
    return lambda kind="configmap": kubectl.query(kind, name, "--show-managed-fields")[0]


@pytest.fixture
def addon(kubectl, name):
    items = [thing("ConfigMap", name, data={"a": "1", "b": "2"}), workload("Deployment", name, replicas=0)]
    yield Request(items, set_name=f"addon-{name}", prune=True, adopt=False, wait=False)
    converge(kubectl, Request(set_name=f"addon-{name}", state="absent", wait=False))


def appliers(item):
    return {entry["manager"] for entry in item["metadata"]["managedFields"] if not entry.get("subresource")}


# Up to 0.4.0, add-ons were applied as `keelson`.
@pytest.mark.parametrize("first_manager", [None, "keelson"], ids=["new cluster", "old cluster"])
def test_a_label_on_an_add_ons_objects_is_only_added(kubectl, name, get, addon, first_manager):
    converge(kubectl, replace(addon, field_manager=first_manager))
    spec = get("deployment")["spec"]
    labels = Request([labelled("ConfigMap", name, a="b"), labelled("Deployment", name, "apps/v1", a="b")], wait=False)
    assert converge(kubectl, labels, check=True).diff == settle(kubectl, labels).diff
    assert not converge(kubectl, addon).changed
    assert (get()["data"], get()["metadata"]["labels"]) == ({"a": "1", "b": "2"}, {"a": "b"})
    assert get("deployment")["spec"] == spec


def test_an_old_clusters_add_on_gets_its_manager_unchanged_and_still_loses_dropped_fields(kubectl, name, get, addon):
    converge(kubectl, replace(addon, field_manager="keelson"))
    smaller = replace(addon, definitions=[thing("ConfigMap", name, data={"a": "1"}), addon.definitions[1]])
    foreseen = converge(kubectl, smaller, check=True)
    assert appliers(get()) == {"keelson"}
    done = settle(kubectl, smaller)
    assert (done.changes, done.diff) == ([f"updated ConfigMap default/{name}"], foreseen.diff)
    assert get()["data"] == {"a": "1"} and get("deployment")["metadata"]["generation"] == 1
    assert appliers(get()) == appliers(get("deployment")) == {f"keelson-addon-{name}"}


def test_a_handover_outlasts_a_change_of_the_owners(kubectl, name, get, addon):
    converge(kubectl, replace(addon, field_manager="keelson"))
    stale = get()
    stale["metadata"]["managedFields"].insert(0, {"manager": "gone", "operation": "Apply"})
    for _ in range(2):
        ownership.hand_over(kubectl, stale)
        assert appliers(get()) == {f"keelson-addon-{name}"}


def test_a_set_neither_takes_nor_removes_an_add_ons_object(kubectl, name, get, addon):
    converge(kubectl, addon)
    settle(kubectl, Request([labelled("ConfigMap", name, a="b")], set_name=name))
    assert not converge(kubectl, addon).changed
    assert settle(kubectl, Request(set_name=name, state="absent")).changes == [f"updated ConfigMap default/{name}"]
    assert get()["data"] and "labels" not in get()["metadata"]


def test_two_entries_label_one_namespace_without_taking_turns(kubectl, name, get):
    requests = [Request([labelled("Namespace", name, **{each: "1"})], set_name=f"extra-{each}{name}") for each in "ab"]
    assert [converge(kubectl, request).changed for request in requests * 2] == [True, True, False, False]
    assert {"a", "b"} <= get("namespace")["metadata"]["labels"].keys()
    for request in requests:
        converge(kubectl, replace(request, state="absent", wait=False))


def test_an_object_that_moves_to_another_entry_loses_what_that_does_not_name(kubectl, name, get):
    stays, old = thing("ConfigMap", f"{name}-stays"), Request(set_name=f"extra-a{name}", prune=True)
    converge(kubectl, replace(old, definitions=[stays, thing("ConfigMap", name, data={"a": "1", "b": "2"})]))
    new = Request([thing("ConfigMap", name, data={"a": "1"})], set_name=f"extra-b{name}")
    converge(kubectl, new)
    settle(kubectl, replace(old, definitions=[stays]))
    assert (get()["data"], appliers(get())) == ({"a": "1"}, {f"keelson-extra-b{name}"})
    for request in (old, new):
        converge(kubectl, replace(request, state="absent", wait=False))


def test_a_key_that_plain_kubectl_applied_goes_and_others_stay(kubectl, name, get):
    kubectl.run("apply", "--filename=-", stdin=json.dumps(thing("ConfigMap", name, data={"keep": "1", "debug": "2"})))
    kubectl.run("label", "configmap", name, "by=hand")
    with pytest.raises(Failure, match=r"would remove its data. .*state=patched"):
        converge(kubectl, Request([labelled("ConfigMap", name, a="b")]))
    request = Request([thing("ConfigMap", name, data={"keep": "1"})])
    assert converge(kubectl, request, check=True).diff == settle(kubectl, request).diff != []
    assert (get()["data"], get()["metadata"]["labels"]) == ({"keep": "1"}, {"by": "hand"})


def test_a_second_task_replaces_the_firsts_fields_unless_it_has_a_manager_of_its_own(kubectl, name, get):
    def apply(manager=None, **data):
        converge(kubectl, Request([thing("ConfigMap", name, data=data)], field_manager=manager))
        return get().get("data")

    apply(a="1")
    assert apply(b="2") == {"b": "2"}
    with pytest.raises(Failure, match="state=patched"):
        converge(kubectl, Request([labelled("ConfigMap", name, a="b")]))
    # It changes nothing, but must be sent for the field to be its own too.
    apply("other", b="2")
    assert apply(a="1") == {"a": "1", "b": "2"}
    assert apply() == {"b": "2"}


def test_a_patch_changes_what_it_names_and_outlasts_the_next_apply(kubectl, name):
    containers = [{"name": "c", "image": "a.test/a"}, {"name": "d", "image": "a.test/d"}]
    whole = [
        crd(name, "colour", "size"),
        thing("Widget", name, f"{name}.test/v1", colour="red"),
        thing("Secret", name, stringData={"a": PASSWORD}),
        workload("Deployment", name, {"containers": containers}, replicas=0),
    ]
    converge(kubectl, Request(whole, wait=False))
    kubectl.run("patch", "secret", name, '--patch={"stringData": {"old": "1"}}')
    pod = {"containers": [{"name": "d", "args": ["on"]}]}
    parts = [
        thing("Widget", name, f"{name}.test/v1", size="big"),
        thing("Secret", name, stringData={"old": None, "b": PASSWORD}),
        thing("Deployment", name, "apps/v1", spec={"template": {"spec": pod}}),
        thing("ConfigMap", name),
    ]
    with pytest.raises(Failure, match=r"(?s)definition 5: CustomResourceDefinition .* was refused: .*scope"):
        converge(kubectl, Request([*parts, {**whole[0], "spec": {"scope": "Wide"}}], state="patched"))
    done = settle(kubectl, Request(parts, state="patched"))
    assert len(done.changes) == 3 and done.missing == [f"ConfigMap default/{name}"] and PASSWORD not in repr(done)
    secret, deployment, widget = (item for item, _ in converge(kubectl, Request(whole[1:], wait=False)).live)
    assert secret["data"] == {"a": "(hidden)", "b": "(hidden)"} and (widget["colour"], widget["size"]) == ("red", "big")
    assert [each.get("args") for each in deployment["spec"]["template"]["spec"]["containers"]] == [None, ["on"]]


def test_a_patch_with_a_misspelt_field_is_refused(kubectl, name, get):
    converge(kubectl, Request([thing("ConfigMap", name)]))
    with pytest.raises(Failure, match=r"was refused: .*date"):
        converge(kubectl, Request([thing("ConfigMap", name, date={"a": "1"})], state="patched"))
