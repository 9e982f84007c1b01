"""The life of a release, with the real Helm and API server. No pod runs: one with no replicas has rolled out."""

import base64
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.module_utils.status import workloads
from lab import CHECKOUT, conda
from tests.modules.apiserver import until
from tests.modules.releases import Releases

PASSWORD = "correct-horse-battery"
MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: map}\ndata: {word: {{ toJson .Values.word | quote }} }"
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {a: {{ .Values.a }}, b: unchanged }"


def helm_3():
    return str(conda.programs("helm-3", "kubernetes-helm 3.*") / "helm")


@pytest.fixture(params=[4, pytest.param(3, marks=pytest.mark.slow)], ids="helm{}".format)
def shop(request, apiserver, tmp_path):
    releases = Releases(apiserver, tmp_path)
    releases.program = helm_3() if request.param == 3 else releases.program
    assert releases.helm("version", "--short").startswith(f"v{request.param}.")
    return releases


def workload(image="a:1", replicas=0, kind="Deployment", **container):
    pod = {"containers": [{"name": "a", "image": image, "resources": {"requests": {"cpu": 0.5}}, **container}]}
    template = {"metadata": {"labels": {"app": "web"}}, "spec": pod}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": "web"}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "web"}, "spec": spec}


def claim(name):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec}


def hook(events):
    template = {"spec": {"containers": [{"name": "a", "image": "a:1"}], "restartPolicy": "Never"}}
    metadata = {"name": "hook", "annotations": {"helm.sh/hook": events}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": template}}


def image_of(item):
    return item["spec"].get("template", item)["spec"]["containers"][0]["image"]


def test_values_files_are_layered_as_helm_does_and_kept_out_of_errors(shop, tmp_path):
    shop.holds(MAP, '{{ if .Values.fail }}{{ fail (print "cannot use " .Values.fail) }}{{ end }}')
    first, second = tmp_path / "first, values.yml", tmp_path / "second.yml"
    first.write_bytes("\ufeff--- # ours\r\nword: {a: 1, b: 1, c: 1, at: 12:30, own: '{{ x }}'}\r\n".encode())
    second.write_text("word: {b: 2, c: 2}\n")
    given = {"values_files": [str(first), str(second)], "values": {"word": {"c": 3}}}
    shop.run(**given)
    word = {"a": 1, "b": 2, "c": 3, "at": "12:30", "own": "{{ x }}"}
    assert json.loads(shop.get("configmap", "map")["data"]["word"]) == word
    assert not shop.run(**given)["changed"]
    second.write_text(f"fail: {PASSWORD}\n")
    with pytest.raises(Failure, match=r"cannot use \(a value\)$"):
        shop.run(**given)
    assert shop.history() == ["deployed"]


def test_a_diff_shows_what_changes_and_no_secret(shop):
    env = [{"name": "A", "value": "{{ .Values.a }}"}, {"name": "B", "value": "x{{ .Values.db.password }}"}]
    shop.holds(workload("a:{{ .Values.tag }}", env=env), SECRET, MAP)
    old, new = ({"tag": tag, "a": f"{PASSWORD}-{tag}", "db": {"password": f"battery-{tag}"}} for tag in ("old", "new"))
    shown = [shop.run(check=True, values=old)["diff"], shop.run(values=old)["diff"]]
    assert shown[0] == shown[1] and len(shown[0]) == 3

    predicted = shop.run(check=True, values=new)
    assert shop.history() == ["deployed"] and predicted == shop.run(values=new)
    secret, web = predicted["diff"]
    assert '"a:old"' in web["before"] and '"a:new"' in web["after"]
    assert json.loads(secret["after"])["data"] == {"a": "(hidden, changed)", "b": "(hidden)"}
    whole = json.dumps([shown, predicted, shop.run(state="absent")])
    assert "battery" not in whole and base64.b64encode(PASSWORD.encode()).decode() not in whole


def test_drift_is_shown_and_mended_without_the_chart_or_a_revision(shop):
    shop.holds(workload(), SECRET, MAP)
    values = {"a": PASSWORD}
    shop.run(values=values)
    shop.by_hand("annotate", "deployment/web", "theirs=stays")
    assert not shop.run(values=values)["changed"]

    shop.by_hand("set", "image", "deployment/web", "a=by-hand:1")
    shop.by_hand("delete", "configmap/map")
    shop.by_hand("patch", "secret/login", '--patch={"stringData": {"a": "battery-by-hand"}}')
    assert not shop.run(values=values, ignore_drift=True)["changed"]
    predicted = shop.run(check=True, values=values)
    assert sorted(line.split()[1:3] for line in predicted["changes"]) == [
        ["created", "ConfigMap"],
        ["updated", "Deployment"],
        ["updated", "Secret"],
    ]
    assert "by-hand:1" in json.dumps(predicted["diff"]) and "battery" not in json.dumps(predicted)
    assert not shop.get("configmap", "map")
    assert shop.run(values=values)["changes"] == predicted["changes"]
    web = shop.get("deployment", "web")
    assert (image_of(web), web["metadata"]["annotations"]["theirs"]) == ("a:1", "stays")
    assert base64.b64decode(shop.get("secret", "login")["data"]["a"]).decode() == PASSWORD
    assert not shop.run(values=values)["changed"] and shop.history() == ["deployed"]

    # Helm still owns what was mended, and an edit does not stop its upgrade.
    shop.by_hand("set", "image", "deployment/web", "a=by-hand:2")
    shop.holds(workload("a:2"), {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "map"}})
    shop.run()
    assert image_of(shop.get("deployment", "web")) == "a:2" and not shop.get("configmap", "map").get("data")


@pytest.mark.slow
def test_an_upgrades_diff_has_the_edits_that_it_undoes(shop):
    shop.holds(workload(), MAP)
    shop.run(values={"word": 1})
    shop.by_hand("set", "image", "deployment/web", "a=by-hand:1")
    web, changed = shop.run(check=True, values={"word": 2})["diff"]
    assert "by-hand:1" in web["before"] and '"a:1"' in web["after"] and '"2"' in changed["after"]


def test_status_names_a_deleted_workload_of_a_release_or_a_manifest(apiserver, api, tmp_path):
    shop = Releases(apiserver, tmp_path)
    shop.holds(workload())
    own = {**workload(), "metadata": {"name": "own", "namespace": shop.namespace}}

    def run(state="present", **fields):
        manifest = {"name": shop.namespace, "state": state, **({"definition": own} if state == "present" else {})}
        return shop.run(settings={"kube_extra_manifests": [manifest]}, state=state, **fields)

    def missing():
        return [each.partition("/")[2] for each in workloads.read(api)["missing"] if shop.namespace in each]

    shop.run()
    # As a release of 0.3.1 is.
    shop.by_hand("annotate", "secrets", "--selector=owner=helm", "keelson.k8s/workloads-")
    run()
    assert missing() == []
    shop.by_hand("delete", "deployments", "--all")
    assert missing() == ["own", "web"]
    run(ignore_drift=True)
    assert missing() == [] and not shop.get("deployment", "web")
    run("absent")
    assert missing() == []


@pytest.mark.parametrize("way", ["release", "manifest"])
def test_what_a_failing_pod_says_is_shown_without_the_secrets_beside_it(apiserver, tmp_path, way):
    """No pod runs here, so the cause is one that admission gives: it names the class, which is also the password."""
    shop, web = Releases(apiserver, tmp_path), workload(replicas=1)
    web["spec"]["template"]["spec"]["priorityClassName"] = PASSWORD
    secret = yaml.safe_load(SECRET.replace("{{ .Values.a }}", PASSWORD))
    shop.holds(web, secret)
    apiserver.kubectl.run("create", "namespace", shop.namespace)
    manifest = {"name": shop.namespace, "namespace": shop.namespace, "definition": [web, secret]}
    given = {"kube_helm_releases": [shop.entry()]} if way == "release" else {"kube_extra_manifests": [manifest]}
    with pytest.raises(Failure, match=r"no PriorityClass with name \(hidden\)") as failure:
        shop.carry_out(replace(shop.order(**given), timeout=3))
    assert PASSWORD not in str(failure.value)


@pytest.mark.slow
def test_what_controllers_do_is_no_drift(shop):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    scaler = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"}}
    job = {**hook(""), "metadata": {"name": "once"}}
    job["spec"]["ttlSecondsAfterFinished"] = 0
    shop.holds(
        workload(),
        {**scaler, "spec": {"scaleTargetRef": target, "maxReplicas": 3}},
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "issued"}, "data": {"tls.crt": ""}},
        job,
    )
    shop.run(wait=False)
    shop.by_hand("scale", "deployment/web", "--replicas=2")
    shop.by_hand("patch", "secret/issued", '--patch={"stringData": {"tls.crt": "filled in"}}')
    shop.by_hand("delete", "job/once")
    assert shop.run(wait=False) == {"changed": False, "changes": [], "notes": [], "diff": []}
    shop.by_hand("delete", "hpa/web")
    assert len(shop.run(check=True)["changes"]) == 2


@pytest.mark.slow
def test_a_chart_with_its_own_crd_is_foreseen_and_its_custom_objects_are_mended(shop):
    group = f"{shop.namespace}.test"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": "Till", "plural": "tills"}, "versions": versions}
    crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": spec}
    (shop.chart / "crds").mkdir()
    (shop.chart / "crds/till.yaml").write_text(json.dumps({**crd, "metadata": {"name": f"tills.{group}"}}))
    shop.holds({"apiVersion": f"{group}/v1", "kind": "Till", "metadata": {"name": "a"}, "spec": {"open": True}}, MAP)
    assert shop.run(check=True) == shop.run()
    for values in ({}, {"word": "an upgrade"}):
        shop.by_hand("patch", f"tills.{group}/a", "--type=merge", '--patch={"spec": {"open": false}}')
        assert shop.run(values=values)["changed"] and shop.get(f"tills.{group}", "a")["spec"]["open"]


def test_an_upgrade_that_does_not_roll_out_is_rolled_back_with_the_cause(shop):
    shop.holds(workload("a:{{ .Values.tag }}"), "{{ if .Values.more }}", claim("new"), workload(replicas=1) | {
        "metadata": {"name": "more"}
    }, "{{ end }}")  # fmt: skip
    shop.run(values={"tag": 1})
    with pytest.raises(Failure, match=r"(?s)shop: Waited 2 s .*Deployment \S+/more: .*Rolled back to revision 1\.$"):
        shop.run(values={"tag": 2, "more": True}, timeout="2s")
    assert image_of(shop.get("deployment", "web")) == "a:1" and not shop.get("deployment", "more")
    assert shop.get("pvc", "new")
    assert not shop.run(values={"tag": 1})["changed"]

    with pytest.raises(Failure, match="Waited 1 s") as failure:
        shop.run(values={"tag": 3, "more": True}, timeout=1, rollback=False)
    assert "Rolled back" not in str(failure.value) and image_of(shop.get("deployment", "web")) == "a:3"
    # As after a run that was killed while it waited.
    with pytest.raises(Failure, match="Rolled back to revision 3"):
        shop.run(values={"tag": 3, "more": True}, timeout=2)
    assert not shop.run(values={"tag": 1})["changed"]


@pytest.mark.slow
def test_an_upgrade_that_the_server_refuses_half_of_is_rolled_back(shop):
    shop.holds(MAP, workload())
    shop.run(values={"word": 1})
    refused = workload()
    refused["spec"]["selector"]["matchLabels"]["b"] = refused["spec"]["template"]["metadata"]["labels"]["b"] = "c"
    shop.holds(MAP, refused)
    with pytest.raises(Failure, match=r"(?s)field is immutable.*Rolled back to revision 1"):
        shop.run(values={"word": 2})
    assert shop.get("configmap", "map")["data"] == {"word": "1"}


@pytest.mark.slow
def test_a_hook_that_fails_is_named_as_the_cause(shop):
    shop.holds(MAP, hook("post-upgrade"))
    shop.run(values={"word": 1})
    with pytest.raises(Failure, match=r"(?s)post-upgrade hooks failed.*Job \S+/hook.*Pod \S+/hook-.*Rolled back"):
        shop.run(values={"word": 2}, timeout=5)
    assert shop.get("configmap", "map")["data"] == {"word": "1"}


@pytest.mark.slow
def test_a_rollback_replaces_the_pod_at_which_a_stateful_set_is_stuck(shop):
    def with_a_kubelet(**fields):
        with ThreadPoolExecutor() as pool:
            running = pool.submit(shop.run, **fields)
            while not running.done():
                if (pod := shop.get("pod", "web-0")) and image_of(pod) == "a:1" and pod["status"]["phase"] == "Pending":
                    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
                    shop.by_hand("patch", "pod/web-0", "--subresource=status", "-p", json.dumps({"status": status}))
            return running.result()

    shop.holds(workload("a:{{ .Values.tag }}", 1, "StatefulSet"))
    with_a_kubelet(values={"tag": 1})
    with pytest.raises(Failure, match=r"(?s)Pod \S+/web-0.*Rolled back to revision 1"):
        with_a_kubelet(values={"tag": 2}, timeout=10)
    assert image_of(shop.get("pod", "web-0")) == "a:1"


@pytest.mark.slow
def test_a_rollback_that_a_killed_run_left_pending_does_not_stop_the_next(shop):
    shop.holds(MAP, hook("pre-rollback"))
    shop.run()
    shop.holds(MAP, workload(replicas=1))
    with ThreadPoolExecutor() as pool:
        killed = pool.submit(shop.run, timeout=1)
        until(lambda: shop.get("job", "hook"))
        children = " ".join(path.read_text() for path in Path("/proc/self/task").glob("*/children")).split()
        (pid,) = (each for each in children if Path(f"/proc/{each}/comm").read_text() == "helm\n")
        os.kill(int(pid), signal.SIGKILL)
        assert "The rollback to revision 1 failed too" in str(killed.exception())
    assert shop.history()[-1] == "pending-rollback"
    shop.holds(MAP)
    shop.run()
    assert shop.history()[-1] == "deployed" and not shop.get("deployment", "web")


def test_a_claim_that_the_chart_drops_stays_and_is_named_and_removal_takes_the_others(shop):
    shop.holds(claim("dropped"), claim("held"), MAP)
    shop.run()
    shop.holds(claim("held"))
    predicted = shop.run(check=True)
    assert predicted == shop.run()
    (note,) = predicted["notes"]
    assert f"kept PersistentVolumeClaim {shop.namespace}/dropped" in note
    assert [each["before_header"].split()[0] for each in predicted["diff"]] == ["ConfigMap"]
    assert shop.get("pvc", "dropped") and not shop.get("configmap", "map")
    assert not shop.run()["changed"]
    shop.run(state="absent", wait=False)
    assert shop.get("pvc", "dropped") and not shop.get("pvc", "held")


@pytest.mark.slow
def test_helm_4_takes_over_from_helm_3_and_only_when_the_release_changes(apiserver, tmp_path):
    shop = Releases(apiserver, tmp_path)
    helm_4, shop.program = shop.program, helm_3()
    twice = [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]
    shop.holds(workload("a:{{ .Values.tag }}", env=twice))
    shop.run(values={"tag": 1})
    shop.program = helm_4
    assert not shop.run(values={"tag": 1})["changed"]
    shop.by_hand("delete", "deployment/web")
    assert shop.run(values={"tag": 1})["changed"]
    shop.run(values={"tag": 2})
    assert image_of(shop.get("deployment", "web")) == "a:2"
    shop.holds(workload("a:3", 1))
    with pytest.raises(Failure, match="Rolled back to revision 2"):
        shop.run(timeout=3)


def test_a_check_names_every_release_that_would_fail(apiserver, tmp_path):
    shop = Releases(apiserver, tmp_path)
    shop.holds('{{ fail "no licence" }}')
    order = shop.order(kube_helm_releases=[shop.entry(name="first"), shop.entry(name="second")])
    with pytest.raises(Failure, match=r"(?s)first: .*no licence.*second: .*no licence"):
        shop.carry_out(order, check=True)
    assert shop.carry_out(replace(order, helm="/nowhere/helm"), check=True)["changed"]


def test_a_playbook_finds_a_chart_beside_itself_and_vaulted_values_beside_the_inventory(tmp_path):
    release = {"name": "shop", "chart": "charts/shop", "values_files": "secret.yml"}
    variables = {"kube_helm_releases": [release], "bundle_dir": "bundle", "bundle_architectures": "amd64"}
    for name, text in {
        "play/site.yml": "- import_playbook: keelson.k8s.bundle",
        "play/charts/shop/Chart.yaml": "",
        "inventory/hosts.json": json.dumps({"kube_control_plane": {"hosts": {"cp1": {}}, "vars": variables}}),
        "inventory/secret.yml": f"a: {PASSWORD}",
        "elsewhere/key": "open",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    def run(program, *words):
        argv = [Path(sys.executable).with_name(program), *words]
        env = {**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(CHECKOUT / "collections")}
        return subprocess.run(argv, cwd=tmp_path / "elsewhere", env=env, input="", capture_output=True, text=True)

    run("ansible-vault", "encrypt", "--vault-password-file=key", "../inventory/secret.yml")
    play = ("ansible-playbook", "--check", "-i", "../inventory/hosts.json", "../play/site.yml")
    assert f"Cannot decrypt {tmp_path}/inventory/secret.yml" in run(*play).stdout
    done = run(*play, "--vault-password-file=key")
    assert done.returncode == 0, done.stdout + done.stderr
