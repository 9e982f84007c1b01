"""kube_apply against a real API server. Where a pod must seem to run, the test writes its status."""

import base64
import hashlib
import json
import ssl
import threading
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
import yaml

from ansible_collections.keelson.k8s.plugins.module_utils import commands
from ansible_collections.keelson.k8s.plugins.module_utils.addons import rollouts
from ansible_collections.keelson.k8s.plugins.module_utils.addons.replacement import replace_set
from ansible_collections.keelson.k8s.plugins.module_utils.apply import kubectl as kubectl_module
from ansible_collections.keelson.k8s.plugins.module_utils.apply.converge import (
    Request,
    await_ready,
    converge,
    known_sets,
    read,
)
from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.module_utils.pki import certificate
from ansible_collections.keelson.k8s.plugins.module_utils.waiting import NotYet, wait_for
from lab import manifests
from tests.modules.applying import PASSWORD, crd, exists, settle, thing, workload


def pod_of(kubectl, name):
    def find():
        if not (pods := kubectl.query("pods", f"--selector=app={name}")):
            raise NotYet("no pod")
        return pods[0]["metadata"]

    return wait_for("a pod", find, 30)


def set_status(kubectl, pod, status):
    kubectl.run("patch", "pod", pod["name"], "--subresource=status", f"--patch={json.dumps({'status': status})}")


@contextmanager
def serving(respond, context=None):
    """A server on loopback. `respond` turns a path and a body into a status and a body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = respond(self.path, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"{'https' if context else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_namespace_and_crd_go_first_and_a_crd_grows_with_its_object(kubectl, name):
    widget = thing("Widget", "w", f"{name}.test/v1", colour="red")
    request = Request([widget, crd(name, "colour"), thing("Namespace", name)], namespace=name)
    assert settle(kubectl, request).changes == [
        f"created CustomResourceDefinition widgets.{name}.test",
        f"created Namespace {name}",
        f"created Widget {name}/w",
    ]
    grown = replace(request, definitions=[{**widget, "size": "big"}, crd(name, "colour", "size")])
    assert settle(kubectl, grown).changes[-1] == f"updated Widget {name}/w"


def test_check_mode_allows_for_what_earlier_tasks_would_make(kubectl, name):
    request = Request([thing("ConfigMap", "c"), thing("Widget", "w", f"{name}.test/v1")], namespace=name)
    assert converge(kubectl, request, check=True).changes == [f"created ConfigMap {name}/c", f"created Widget {name}/w"]


def test_drift_is_undone_and_others_fields_are_left(kubectl, name):
    request = Request([thing("ConfigMap", name, data={"ours": "1"})])
    converge(kubectl, request)
    kubectl.run("patch", "configmap", name, '--patch={"data": {"ours": "2", "theirs": "3"}}')
    (diff,) = settle(kubectl, request).diff
    assert '"ours": "2"' in diff["before"] and '"ours": "1"' in diff["after"]
    assert kubectl.query("configmap", name)[0]["data"] == {"ours": "1", "theirs": "3"}


def test_an_unchanged_request_costs_three_calls(kubectl, name, monkeypatch):
    items = [thing("ConfigMap", name), workload("Deployment", name, replicas=0), workload("DaemonSet", name)]
    texts = [{"name": item["kind"], "text": yaml.safe_dump(item)} for item in items]
    request = Request(texts=texts, set_name=name, prune=True)
    converge(kubectl, request)
    calls, attempt = [], commands.attempt
    monkeypatch.setattr(commands, "attempt", lambda argv, **options: calls.append(argv) or attempt(argv, **options))
    assert not converge(kubectl, request).changed
    assert len(calls) == 3


def test_a_secret_shows_its_keys_only_and_loses_a_dropped_one(kubectl, name):
    old = thing("Secret", name, stringData={"password": f"old-{PASSWORD}"})
    kubectl.run("apply", "--filename=-", stdin=json.dumps(old))  # leaves a copy in an annotation
    first = settle(kubectl, Request([thing("Secret", name, stringData={"password": PASSWORD, "extra": PASSWORD})]))
    assert '"password": "(hidden, changed)"' in first.diff[0]["after"]
    second = settle(kubectl, Request([thing("Secret", name, stringData={"password": PASSWORD})]))
    assert list(kubectl.query("secret", name)[0]["data"]) == ["password"]
    third = settle(kubectl, Request([old], state="absent"))
    for value in (PASSWORD, base64.b64encode(PASSWORD.encode()).decode()):
        assert value not in repr([first, second, third])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: [1\nb: 2", "line"),
        ("apiVersion: v1\nkind: ConfigMop\nmetadata: {name: a}", "no kind ConfigMop in v1"),
        ("apiVersion: a.test/v1\nkind: Widget\nmetadata: {name: a}", "no kind Widget in a.test/v1"),
        ("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndate: {}", "date"),
        ("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, lables: {}}", "metadata.lables"),
        ("apiVersion: v1\nkind: Service\nmetadata: {name: a}\nspec: {ports: [{port: 1, target: 2}]}", "target"),
        ("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, namespace: nowhere}", '"nowhere" not found'),
    ],
)
def test_a_bad_file_is_named_and_nothing_is_applied_or_pruned(kubectl, name, tmp_path, text, cause):
    converge(kubectl, Request([thing("ConfigMap", f"{name}-old")], set_name=name))
    (tmp_path / "a.json").write_text(json.dumps(thing("ConfigMap", f"{name}-new")))
    (tmp_path / "bad.yml").write_text(text)
    with pytest.raises(Failure, match=rf"(?s)bad\.yml.*{cause}"):
        converge(kubectl, Request(files=[str(tmp_path)], set_name=name, prune=True))
    found = kubectl.query("configmap", f"{name}-old", f"{name}-new", "--ignore-not-found")
    assert [item["metadata"]["name"] for item in found] == [f"{name}-old"]


def test_urls_are_verified(kubectl, name):
    body = json.dumps(thing("ConfigMap", name)).encode()
    with serving(lambda path, _: (200, body) if path == "/a.json" else (404, b"")) as base:
        with pytest.raises(Failure, match=r"gone\.json.*404"):
            converge(kubectl, Request(urls=[f"{base}/a.json", f"{base}/gone.json"]))
        with pytest.raises(Failure, match=r"a\.json has the checksum"):
            converge(kubectl, Request(urls=[{"url": f"{base}/a.json", "sha256": "0" * 64}]))
        request = Request(urls=[{"url": f"{base}/a.json", "sha256": hashlib.sha256(body).hexdigest()}])
        assert converge(kubectl, request).changes == [f"created ConfigMap default/{name}"]


def test_pruning_takes_only_what_is_still_the_sets(kubectl, name):
    stays, dropped, moved, remade = (thing("ConfigMap", f"{name}-{each}") for each in "abcd")
    converge(kubectl, Request([stays, dropped, moved, remade], set_name=name))
    converge(kubectl, Request([moved], set_name=f"{name}-other"))
    kubectl.delete([remade])
    kubectl.run("create", "configmap", f"{name}-d")
    assert not converge(kubectl, Request([stays], set_name=name)).changed
    assert settle(kubectl, Request([stays], set_name=name, prune=True)).changes == [
        f"removed ConfigMap default/{name}-b"
    ]
    with pytest.raises(Failure, match="hold no object"):
        converge(kubectl, Request(set_name=name, prune=True))
    assert name in known_sets(kubectl)
    assert settle(kubectl, Request(set_name=name, state="absent")).changes == [f"removed ConfigMap default/{name}-a"]
    assert known_sets(kubectl) & {name, f"{name}-other"} == {f"{name}-other"}
    assert len(kubectl.query("configmap", f"{name}-c", f"{name}-d")) == 2


def test_a_crd_and_a_namespace_stay_while_they_hold_the_operators_objects(kubectl, name):
    ours = [
        thing("Namespace", name),
        crd(name),
        thing("Widget", "ours", f"{name}.test/v1"),
        workload("Deployment", name),
    ]
    converge(kubectl, Request(ours, namespace=name, set_name=name, wait=False))
    theirs = Request([thing("Widget", "theirs", f"{name}.test/v1")], namespace=name)
    converge(kubectl, theirs)
    removal = Request(set_name=name, state="absent")
    assert settle(kubectl, removal).kept == [
        f"kept CustomResourceDefinition widgets.{name}.test: it holds Widget {name}/theirs",
        f"kept Namespace {name}: it holds Widget {name}/theirs",
    ]
    assert converge(kubectl, replace(theirs, state="absent")).changed
    assert len(converge(kubectl, removal).changes) == 2
    assert not exists(kubectl, "namespace", name) and not exists(kubectl, "crd", f"widgets.{name}.test")
    assert name not in known_sets(kubectl)


def test_a_cluster_wide_custom_object_is_not_pruned_when_the_namespace_changes(kubectl, name):
    converge(kubectl, Request([crd(name, scope="Cluster")]))
    request = Request([thing("Widget", "w", f"{name}.test/v1")], set_name=name, prune=True)
    settle(kubectl, request)
    converge(kubectl, replace(request, namespace="kube-public"))
    assert exists(kubectl, f"widgets.{name}.test", "w")


def test_a_changed_config_map_rolls_the_workload_that_uses_it(kubectl, name):
    user = workload("StatefulSet", name, {"volumes": [{"name": "v", "configMap": {"name": name}}]}, replicas=0)
    others = [user, workload("Deployment", name, replicas=0)]
    converge(kubectl, Request([thing("ConfigMap", name, data={"a": "1"}), *others]))
    changes = settle(kubectl, Request([thing("ConfigMap", name, data={"a": "2"}), *others])).changes
    assert changes == [f"updated ConfigMap default/{name}", f"updated StatefulSet default/{name}"]


def test_a_rollout_is_awaited_and_its_failure_explained(kubectl, name):
    request = Request([workload("Deployment", name), thing("Secret", name, stringData={"a": PASSWORD})], timeout=1)
    objects = converge(kubectl, replace(request, wait=False)).objects
    pod = pod_of(kubectl, name)
    involved = {"kind": "Pod", "namespace": "default", "name": pod["name"], "uid": pod["uid"]}
    kubectl.apply(
        [{**thing("Event", name), "involvedObject": involved, "reason": "Failed", "message": f"no {PASSWORD}"}]
    )
    waiting = {"name": "c", "image": "a.test/a", "ready": False, "state": {"waiting": {"reason": "ImagePullBackOff"}}}
    set_status(kubectl, pod, {"containerStatuses": [{**waiting, "lastState": {"terminated": {"exitCode": 1}}}]})
    with pytest.raises(Failure) as failure:
        converge(kubectl, request)
    for part in ("0 of 1 pods are available", pod["name"], "event Failed: no (hidden)", "c: ImagePullBackOff"):
        assert part in str(failure.value)
    assert "No more could be read" not in str(failure.value)
    set_status(kubectl, pod, {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]})
    await_ready(kubectl, objects, 30)


def test_a_failed_job_ends_the_wait(kubectl, name):
    template = workload("Job", name, {"restartPolicy": "Never"})["spec"]["template"]
    request = Request([thing("Job", name, "batch/v1", spec={"template": template, "backoffLimit": 0})], wait=False)
    objects = converge(kubectl, request).objects
    set_status(kubectl, pod_of(kubectl, name), {"phase": "Failed"})
    with pytest.raises(Failure, match=f"^Job default/{name} failed: .*backoff limit"):
        await_ready(kubectl, objects, 60)


def test_a_job_that_deletes_itself_is_judged_by_how_it_ended(kubectl, name):
    template = workload("Job", name, {"restartPolicy": "Never"})["spec"]["template"]
    job = thing("Job", name, "batch/v1", spec={"template": template, "backoffLimit": 0, "ttlSecondsAfterFinished": 0})

    def ended(phase):
        objects = converge(kubectl, Request([job], wait=False)).objects
        set_status(kubectl, pod_of(kubectl, name), {"phase": phase})
        kubectl.run("wait", "--for=delete", "job", name)
        return objects

    for wait in (await_ready, rollouts.wait):
        with pytest.raises(Failure, match=f"^Job default/{name} failed: .*backoff limit"):
            wait(kubectl, ended("Failed"), 30)
        assert not wait(kubectl, ended("Succeeded"), 30)


@pytest.mark.parametrize(
    ("kind", "field", "other"), [("Deployment", "strategy", "Recreate"), ("StatefulSet", "updateStrategy", "OnDelete")]
)
def test_a_workload_leaves_rolling_updates_and_returns_to_them(kubectl, name, kind, field, other):
    def strategy():
        return kubectl.query(kind, name)[0]["spec"][field]

    rolling = Request([workload(kind, name, replicas=0)], wait=False)
    switched = workload(kind, name, replicas=0, **{field: {"type": other}})
    converge(kubectl, rolling)
    with pytest.raises(Failure, match="colour"):
        converge(kubectl, Request([{**switched, "colour": "red"}]))
    assert strategy()["type"] == "RollingUpdate"
    for state in ("present", "patched"):
        request = Request([switched], state=state, wait=False)
        assert settle(kubectl, request).changes == [f"updated {kind} default/{name}"]
        assert strategy() == {"type": other}
        if state == "present":
            converge(kubectl, rolling)
            assert strategy()["type"] == "RollingUpdate"


@pytest.fixture
def guarded(apiserver, kubectl, name, tmp_path):
    """Widgets of the test's own group, behind a webhook that asks `allows` and has said no once already."""
    pair = certificate.Request("leaf", tmp_path / "hook.crt", "hook", sans=["127.0.0.1"], ca_path=apiserver.ca_path)
    certificate.ensure(pair)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pair.path, pair.key_path)
    hook = SimpleNamespace(outages=[], allows=lambda asked: True)
    hook.widget = lambda widget_name, **fields: thing("Widget", widget_name, f"{name}.test/v1", **fields)

    def review(_, body):
        if hook.outages:
            return hook.outages.pop(), b""
        asked = json.loads(body)
        request = asked["request"]
        verdict = {"uid": request["uid"], "allowed": request["name"] != "bad" and hook.allows(request)}
        return 200, json.dumps({**asked, "response": {**verdict, "status": {"message": "connection refused"}}}).encode()

    def denial():
        try:
            converge(kubectl, Request([hook.widget("bad")], timeout=30), check=True)
        except Failure as error:
            return str(error)
        raise NotYet("the webhook is not in force")

    with serving(review, context) as url:
        webhook = {
            "name": f"{name}.hook.test",
            "clientConfig": {"url": url, "caBundle": base64.b64encode(apiserver.ca_path.read_bytes()).decode()},
            "rules": [{"apiGroups": [f"{name}.test"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]}],
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        hooks = thing("ValidatingWebhookConfiguration", name, "admissionregistration.k8s.io/v1", webhooks=[webhook])
        converge(kubectl, Request([crd(name, "range"), hooks]))
        hook.denial = wait_for("a denial", denial, 30)
        yield hook
    kubectl.delete([hooks])


def test_an_object_makes_room_for_its_successor_and_is_put_back_if_that_is_refused(guarded, kubectl, name):
    def widgets():
        return {item["metadata"]["name"]: item for item in kubectl.query(f"widgets.{name}.test")}

    def only(widget_name, check=False, **fields):
        request = Request([guarded.widget(widget_name, **fields)], set_name=name, prune=True, timeout=30)
        return replace_set(kubectl, request, read(kubectl, request), check).changes

    guarded.allows = lambda asked: widgets().keys() <= {asked["name"]}
    only("old", range="a")
    uid = widgets()["old"]["metadata"]["uid"]
    with pytest.raises(Failure, match=r"Widget default/new was refused: .*colour"):
        only("new", colour="red")
    assert widgets()["old"]["metadata"]["uid"] == uid
    with pytest.raises(Failure, match=r"(?s)default/bad was refused.*Rolled back: Widget default/old"):
        only("bad")
    assert widgets()["old"]["range"] == "a"
    assert only("new", check=True) == only("new") == ["removed Widget default/old", "created Widget default/new"]


def test_a_webhook_is_waited_out_but_its_denial_is_final(guarded, kubectl):
    assert guarded.denial.startswith("definition 1: Widget default/bad was refused")
    guarded.outages += [404] * 3
    assert converge(kubectl, Request([guarded.widget("good")], timeout=30)).changes == ["created Widget default/good"]
    assert guarded.outages == []
    guarded.outages += [404] * 1000
    with pytest.raises(Failure, match=r"Waited 1 s.*failed calling webhook"):
        converge(kubectl, Request([guarded.widget("late")], timeout=1))


def test_an_api_server_that_is_unavailable_is_asked_again(kubectl, tmp_path):
    statuses = [200, 503, 503]
    with serving(lambda path, _: (statuses.pop(), b"ok") if path.startswith("/readyz") else (404, b"")) as url:
        config = {
            "clusters": [{"name": "c", "cluster": {"server": url}}],
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        }
        (tmp_path / "config").write_text(json.dumps(config))
        flaky = kubectl_module.Kubectl(kubectl.program, str(tmp_path / "config"), "c")
        assert flaky.run("get", "--raw=/readyz") == "ok"


@pytest.mark.slow
def test_an_upstream_manifest_settles_and_leaves(kubectl, name):
    (path,) = manifests.directory().rglob("metallb-native.yaml")
    request = Request(files=[str(path)], set_name=name, prune=True, wait=False)
    created = settle(kubectl, request).changes
    removed = converge(kubectl, replace(request, state="absent"))
    assert sorted(removed.changes) == sorted(line.replace("created", "removed") for line in created)
