"""Reading and patching manifests with the real kubectl, and no cluster."""

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.apply.converge import Request, load
from ansible_collections.keelson.k8s.plugins.module_utils.apply.kubectl import Kubectl
from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from lab import tools

APP = """\
# A comment before the first document.
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {tier: front}}
spec:
  template:
    spec:
      containers:
        - {name: web, image: "a.test:5000/web:1"}
        - {name: helper, image: a.test/helper}
---
apiVersion: a.test/v1
kind: Widget
metadata: {name: w}
note: |
  two
  lines
"""
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n"


@pytest.fixture
def loaded(tmp_path):
    kubectl = Kubectl(str(tools.directory() / "kubectl"), str(tmp_path / "no-such-kubeconfig"))

    def run(text=APP, **fields):
        return load(kubectl, Request(texts=[{"name": "app.yml", "text": text}], **fields))

    return run


def containers(deployment):
    return deployment["spec"]["template"]["spec"]["containers"]


def test_every_source_gives_the_same_objects(loaded, tmp_path):
    expected = loaded()
    (tmp_path / "app.yml").write_bytes(b"\xef\xbb\xbf" + APP.replace("\n", "\r\n").encode())
    assert loaded("", files=[str(tmp_path / "app.yml")]) == expected
    (tmp_path / "app.yml").write_text(APP)
    (tmp_path / "kustomization.yaml").write_text("resources: [app.yml]")
    assert loaded("", kustomize=[str(tmp_path)]) == expected
    assert loaded("", definitions=[{"apiVersion": "v1", "kind": "List", "items": expected}]) == expected
    assert expected[1]["note"] == "two\nlines\n"


def test_patches_and_images(loaded):
    merge = {"spec": {"template": {"spec": {"containers": [{"name": "helper", "args": ["on"]}]}}}}
    deployment, widget = loaded(
        patches=[
            {"kind": "Deployment", "metadata": {"name": "web"}, **merge},
            {
                "target": {"labelSelector": "tier in (front, back),!old"},
                "patch": "- {op: add, path: /spec/paused, value: true}",
            },
            {"target": {"group": "a.test", "name": "w.*"}, "patch": {"note": None, "size": 2}},
        ],
        images={"a.test:5000/web": "b.test/web", "a.test/helper": "b.test/helper:2"},
    )
    assert sorted(containers(deployment), key=lambda each: each["name"]) == [
        {"name": "helper", "image": "b.test/helper:2", "args": ["on"]},
        {"name": "web", "image": "b.test/web:1"},
    ]
    assert deployment["spec"]["paused"] is True and widget["size"] == 2 and "note" not in widget
    assert len(loaded(patches=[{"kind": "Widget", "metadata": {"name": "w"}, "$patch": "delete"}])) == 1


@pytest.mark.parametrize(
    ("patch", "complaint"),
    [
        ({"kind": "Deployment", "metadata": {"name": "wep"}}, "matches no object.*Deployment default/web"),
        ({"target": {"labelSelector": "tier!=front", "kind": "Deployment"}, "patch": []}, "matches no object"),
        ({"target": {"knid": "Widget"}, "patch": []}, "has knid"),
        ({"spec": {}}, "must name a kind"),
        ({"target": {"kind": "Widget"}, "patch": [{"op": "remove", "path": "/no"}]}, "patch 1 to Widget default/w"),
    ],
)
def test_a_bad_patch_is_named(loaded, patch, complaint):
    with pytest.raises(Failure, match=complaint):
        loaded(patches=[patch])


@pytest.mark.parametrize(
    "text",
    [
        SECRET + "stringData: {a: 7654321}",
        SECRET + "data: {a: 7654321!}",
        SECRET + "stringData:\n  a: *7654321",
        SECRET + "stringData:\n  a: {{ x7654321 }}",
        SECRET + "stringData:\n  a: !!int x7654321",
        SECRET.replace("kind", "knid") + "stringData: {a: x7654321}",
        SECRET.replace("apiVersion", "version") + "stringData: {a: x7654321}",
        SECRET.replace("name", "nmae") + "stringData: {a: x7654321}",
        SECRET.replace("name: s", "name: a/b") + "stringData: {a: x7654321}",
        "x7654321",
    ],
)
def test_a_broken_secret_is_named_and_not_quoted(loaded, text):
    with pytest.raises(Failure, match=r"app\.yml") as failure:
        loaded(text)
    assert "7654321" not in str(failure.value)


def test_two_definitions_of_one_object_are_refused(loaded):
    with pytest.raises(Failure, match=r"Widget default/w is defined differently in definition 1 and in app\.yml"):
        loaded(definitions=[{"apiVersion": "a.test/v2", "kind": "Widget", "metadata": {"name": "w"}}])
