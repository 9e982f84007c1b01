"""Nothing but `state: absent` deletes a claim or a volume."""

from dataclasses import replace

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.addons import runner
from ansible_collections.keelson.k8s.plugins.module_utils.addons.order import AddonPlan, Source, Step
from ansible_collections.keelson.k8s.plugins.module_utils.apply.converge import Request, converge
from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from tests.modules.applying import crd, exists, settle, thing

ONCE = {"accessModes": ["ReadWriteOnce"]}


def claim(name, owner=None):
    item = thing("PersistentVolumeClaim", name, spec={**ONCE, "resources": {"requests": {"storage": "1Gi"}}})
    return owned(item, owner) if owner else item


def owned(item, owner):
    names = {"apiVersion": owner["apiVersion"], "kind": owner["kind"]}
    reference = {**names, **{field: owner["metadata"][field] for field in ("name", "uid")}}
    return {**item, "metadata": {**item["metadata"], "ownerReferences": [reference]}}


def test_claims_and_volumes_are_named_and_not_pruned_nor_is_their_namespace(kubectl, name):
    volume = thing("PersistentVolume", name, spec={**ONCE, "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/x"}})
    stays = thing("PriorityClass", name, "scheduling.k8s.io/v1", value=1)
    items = [stays, thing("Namespace", name), thing("ConfigMap", "c"), claim("orders"), volume]
    request = Request(items, namespace=name, set_name=name, prune=True)
    converge(kubectl, request)
    pruning = replace(request, definitions=[stays])
    done = settle(kubectl, pruning)
    assert done.changes == [f"removed ConfigMap {name}/c"]
    volume_line, claim_line, namespace_line = done.kept
    assert volume_line.startswith(f"kept PersistentVolume {name}: it may hold data")
    assert namespace_line == f"kept Namespace {name}: it holds PersistentVolumeClaim {name}/orders"

    kubectl.run(*claim_line.partition("To delete it: kubectl ")[2].split())
    assert converge(kubectl, replace(pruning, wait=False)).changes == [f"removed Namespace {name}"]
    converge(kubectl, replace(request, state="absent", explicit=True, wait=False))
    kubectl.run("wait", "--for=delete", "persistentvolume", name)


def test_what_owns_a_claim_is_not_pruned_nor_is_its_crd(kubectl, name):
    def made(item):
        return converge(kubectl, Request([item])).live[0][0]

    stays, database = thing("ConfigMap", name), thing("Widget", "database", f"{name}.test/v1")
    pod = thing("Pod", name, spec={"containers": [{"name": "c", "image": "a.test/a"}]})
    request = Request([stays, crd(name), database, pod], set_name=name, prune=True)
    live = {item["kind"]: item for item, _ in converge(kubectl, request).live}
    made(claim(name, made(owned(thing("ConfigMap", f"{name}-between"), live["Widget"]))))
    made(claim(f"{name}-scratch", live["Pod"]))
    done = settle(kubectl, replace(request, definitions=[stays]))
    assert done.changes == [f"removed Pod default/{name}"]
    assert done.kept == [
        f"kept Widget default/database: PersistentVolumeClaim default/{name} would go with it. "
        f"To delete both: kubectl delete widget.{name}.test database --namespace=default",
        f"kept CustomResourceDefinition widgets.{name}.test: it holds Widget default/database",
    ]
    assert not converge(kubectl, replace(request, state="absent", explicit=True, wait=False)).kept


def test_a_run_keeps_the_claims_of_an_entry_and_of_an_add_on_that_is_switched_off(apiserver, kubectl, name, tmp_path):
    def run(*steps):
        order = AddonPlan(kubectl.program, "", "1.34.0", 30, mirror="", steps=list(steps))
        return runner.carry_out(order, str(apiserver.kubeconfig), False, str(tmp_path))

    addon = Step(f"addon-{name}", "addon", definitions=[claim(f"{name}-a")])
    entry = Step(f"extra-{name}", "entry", definitions=[thing("ConfigMap", name), claim(f"{name}-e")])
    run(addon, entry)
    with pytest.raises(Failure, match=r"entry: gone\.yml holds no object"):
        run(addon, replace(entry, definitions=[], sources=[Source("gone.yml", "# All gone")]))
    result = run(replace(entry, definitions=entry.definitions[:1]))
    assert not result["changed"]
    assert len([note for note in result["notes"] if f"kept PersistentVolumeClaim default/{name}-" in note]) == 2

    assert f"entry: removed PersistentVolumeClaim default/{name}-e" in run(replace(entry, state="absent"))["changes"]
    assert exists(kubectl, "pvc", f"{name}-a") and not exists(kubectl, "pvc", f"{name}-e")
    kubectl.run("delete", "pvc", f"{name}-a")
    run()
    assert not exists(kubectl, "configmap", f"keelson-set-addon-{name}", "--namespace=kube-system")
