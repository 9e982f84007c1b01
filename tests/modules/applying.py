"""What the tests of kube_apply share."""

from ansible_collections.keelson.k8s.plugins.module_utils.apply.converge import converge

PASSWORD = "correct-horse-battery"


def thing(kind, name, api_version="v1", **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def workload(kind, name, pod=None, **spec):
    labels = {"app": name}
    template = {
        "metadata": {"labels": labels},
        "spec": {"containers": [{"name": "c", "image": "a.test/a"}], **(pod or {})},
    }
    return thing(kind, name, "apps/v1", spec={"selector": {"matchLabels": labels}, "template": template, **spec})


def crd(name, *fields, scope="Namespaced"):
    schema = {"type": "object", "properties": {field: {"type": "string"} for field in fields}}
    spec = {
        "group": f"{name}.test",
        "scope": scope,
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}],
    }
    return thing("CustomResourceDefinition", f"widgets.{name}.test", "apiextensions.k8s.io/v1", spec=spec)


def exists(kubectl, *what):
    return bool(kubectl.query(*what, "--ignore-not-found"))


def settle(kubectl, request):
    """Check mode foresees the run, and the run leaves nothing to do."""
    foreseen, done = converge(kubectl, request, check=True), converge(kubectl, request)
    assert (foreseen.changes, foreseen.kept) == (done.changes, done.kept)
    assert converge(kubectl, request).changes == []
    return done
