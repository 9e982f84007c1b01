"""Reading and patching manifests with the real kubectl, and no cluster."""

import json

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.apply.converge import Request, load, read
from ansible_collections.keelson.k8s.plugins.module_utils.apply.kubectl import Kubectl
from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.plugin_utils.addons import local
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
def kubectl(tmp_path):
    return Kubectl(str(tools.directory() / "kubectl"), str(tmp_path / "no-such-kubeconfig"))


@pytest.fixture
def loaded(kubectl):
    def run(text=APP, **fields):
        return load(kubectl, Request(texts=[{"name": "app.yml", "text": text}], **fields))

    return run


def containers(deployment):
    return deployment["spec"]["template"]["spec"]["containers"]


def test_every_source_gives_the_same_objects(loaded, tmp_path):
    expected = loaded()
    (tmp_path / "app.yml").write_bytes(b"\xef\xbb\xbf" + APP.replace("\n", "\r\n").encode())
    assert loaded("", files=[str(tmp_path / "app.yml")]) == expected
    (tmp_path / "app.yml").write_text(APP, encoding="utf-16")
    assert loaded("", files=[str(tmp_path / "app.yml")]) == loaded("", definitions=[APP]) == expected
    (tmp_path / "app.yml").write_text(APP)
    (tmp_path / "kustomization.yaml").write_text("resources: [app.yml]")
    assert loaded("", kustomize=[str(tmp_path)]) == expected
    assert loaded("", definitions=[{"apiVersion": "v1", "kind": "List", "items": expected}]) == expected
    assert expected[1]["note"] == "two\nlines\n"


WIDGET = "apiVersion: a.test/v1\nkind: Widget\nmetadata: {name: w}\n"
AS_JSON = {"apiVersion": "a.test/v1", "kind": "Widget", "metadata": {"name": "w"}, "spec": "😀/"}


@pytest.mark.parametrize(
    "text",
    [
        WIDGET + "spec: [&a 1, *a, &a 2, *a]",
        WIDGET + "spec: [2024-13-45, =, <<, 0o17, 1_000, 12:30:45]",
        WIDGET + "spec: !own tag",
        WIDGET + "spec: 1\nspec: 2",
        "<<: {apiVersion: a.test/v1, kind: Widget}\nmetadata: {name: w}",
        f"---\n# Nothing\n--- # here\n{WIDGET}...\n---\nnull\n",
        json.dumps(AS_JSON, indent="\t").replace("/", "\\/"),
        json.dumps(AS_JSON) + json.dumps({**AS_JSON, "metadata": {"name": "x"}}),
    ],
)
def test_what_kubectl_accepts_is_accepted_on_the_controller_and_on_the_host(kubectl, loaded, tmp_path, text):
    (tmp_path / "app.yml").write_text(text)
    expected = kubectl.locally("--type=merge", "--patch={}", f"--filename={tmp_path}/app.yml")
    (source,) = local.manifests(tmp_path)
    assert loaded(source.text) == [{**it, "metadata": {**it["metadata"], "namespace": "default"}} for it in expected]


@pytest.mark.parametrize("text", ["", "# All gone\n---\n", '{"apiVersion": "v1", "kind": "List", "items": []}'])
def test_a_source_without_objects_is_refused_beside_one_that_has_some(kubectl, tmp_path, text):
    (tmp_path / "app.yml").write_text(APP)
    (tmp_path / "gone.yml").write_text(text)
    for source, fields in {
        "gone.yml": {"files": [str(tmp_path)]},
        "gone.j2": {"texts": [{"name": "gone.j2", "text": text}], "definitions": [APP]},
        "definition 2": {"definitions": [APP, text]},
    }.items():
        with pytest.raises(Failure, match=f"{source} holds no object"):
            read(kubectl, Request(**fields))


def test_an_empty_directory_or_kustomization_is_refused(kubectl, tmp_path):
    with pytest.raises(Failure, match=r"holds no \.yaml"):
        read(kubectl, Request([APP], files=[str(tmp_path)]))
    (tmp_path / "gone.yml").write_text("# All gone")
    with pytest.raises(Failure, match=r"gone\.yml holds no object"):
        local.manifests(tmp_path)
    (tmp_path / "kustomization.yaml").write_text("resources: [gone.yml]")
    with pytest.raises(Failure, match=r"gone\.yml holds no object"):
        local.manifests(tmp_path)
    with pytest.raises(Failure, match=f"{tmp_path} holds no object"):
        read(kubectl, Request([APP], kustomize=[str(tmp_path)]))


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
    assert loaded(patches=["kind: Widget\nmetadata: {name: w}\nsize: 3"])[1]["size"] == 3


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
