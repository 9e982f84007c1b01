"""kube_apply as a task, and the example project's tasks, against a real API server."""

import base64
import shutil

import pytest
import yaml
from ansible.parsing.vault import VaultLib, VaultSecret

from ansible_collections.keelson.k8s.plugins.module_utils.pki import certificate
from lab import CHECKOUT, tools
from tests.modules.applying import PASSWORD, thing


def task(expected, arguments, **keywords):
    return {"keelson.k8s.kube_apply": arguments, "register": "r", "failed_when": f"not ({expected})", **keywords}


def against(apiserver, tasks, **defaults):
    defaults |= {"kubectl": apiserver.kubectl.program, "kubeconfig": str(apiserver.kubeconfig)}
    return [{"module_defaults": {"group/keelson.k8s.k8s": defaults}, "block": tasks}]


def test_the_module_checks_applies_and_tells_no_secret(apiserver, play, name, tmp_path, monkeypatch):
    (tmp_path / "password").write_text(PASSWORD)
    secret = thing("Secret", name, stringData={"password": f"{{{{ lookup('file', '{tmp_path}/password') }}}}"})
    (tmp_path / "key").write_text("open")
    monkeypatch.setenv("ANSIBLE_VAULT_PASSWORD_FILE", str(tmp_path / "key"))
    plain = yaml.safe_dump({**secret, "stringData": {"password": PASSWORD}})
    (tmp_path / "vault.yml").write_bytes(VaultLib().encrypt(plain, VaultSecret(b"open")))
    tasks = [
        task("r.changed and r.result.data == {'password': '(hidden)'}", {"definitions": [secret]}, check_mode=True),
        task(f"r.changes == ['created Secret default/{name}']", {"definitions": [secret]}),
        task("not r.changed and r.kept == [] and r.result.data == {'password': '(hidden)'}", {"src": "vault.yml"}),
        task("'prune needs set_name' in r.msg", {"src": "vault.yml", "prune": True}),
        task("'must be one of' in r.msg", {"src": "vault.yml", "state": "gone"}),
    ]
    output = play(against(apiserver, tasks))
    assert '+    "password": "(hidden)"' in output
    assert PASSWORD not in output and base64.b64encode(PASSWORD.encode()).decode() not in output


def test_the_habits_of_kubernetes_core(apiserver, kubectl, play, name, tmp_path):
    def text(suffix, **data):
        return yaml.safe_dump(thing("ConfigMap", f"{name}-{suffix}", data=data))

    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    for path, content in {
        "files/plain.yml": text("a", rule="{{ $value }}, as it is"),
        "files/claim.yml": yaml.safe_dump(thing("PersistentVolumeClaim", name, spec=claim)),
        "templates/one.j2": "{% include 'part.j2' %}",
        "templates/part.j2": text("b", word="{{ word }}"),
        "templates/two.j2": text("c", word="[[ word ]] {{ kept }}"),
        "templates/off.j2": "{% if false %}a: b{% endif %}",
    }.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(content)
    templates = ["one.j2", {"path": "two.j2", "variable_start_string": "[[", "variable_end_string": "]]"}]
    whole = {"src": ["plain.yml", "claim.yml"], "template": templates, "set_name": name, "prune": True}
    named = {"kind": "ConfigMap", "name": f"{name}-d"}
    tasks = [
        task("r.result.results | map(attribute='changed') | list == [true] * 4", whole, vars={"word": "w"}),
        task("'word' in r.msg and 'one.j2' in r.msg", whole),
        task("'off.j2 holds no object' in r.msg", {**whole, "template": "off.j2"}),
        task("'nowhere.yml' in r.msg and 'use files' in r.msg", {"src": "nowhere.yml"}),
        task("not r.changed and r.kept | length == 1", {**whole, "src": "plain.yml"}, vars={"word": "w"}),
        task("r.result.metadata.uid", {"definitions": text("d", list="a, b")}, **{"async": 60, "poll": 1}),
        task("r.result.data | length == 2", {**named, "definition": {"data": {"c": "d"}}, "field_manager": "second"}),
        task("r.changed and r.result == {}", {**named, "state": "absent", "wait_timeout": 30}),
        task("not r.changed", {**named, "state": "patched", "definition": {"data": {"c": "d"}}}),
        task("r.changed", {"src": "claim.yml", "state": "absent"}),
        task("'no kind Deployment in v1' in r.msg", {**named, "kind": "Deployment", "state": "absent"}),
        task("not (r.changed or r.failed)", {**named, "api_version": "gone.test/v1", "state": "absent"}),
    ]
    output = play(against(apiserver, tasks))
    assert f"[WARNING]: kept PersistentVolumeClaim default/{name}" in output
    assert f"[WARNING]: ConfigMap default/{name}-d does not exist" in output
    assert [item["data"] for item in kubectl.query("configmap", *(f"{name}-{each}" for each in "abc"))] == [
        {"rule": "{{ $value }}, as it is"},
        {"word": "w"},
        {"word": "w {{ kept }}"},
    ]


@pytest.mark.slow
def test_the_example_projects_own_play_works_and_settles(apiserver, kubectl, play, tmp_path, monkeypatch):
    shutil.copytree(CHECKOUT / "examples/project", tmp_path, dirs_exist_ok=True)
    own = yaml.safe_load((tmp_path / "site.yml").read_text())[-1]
    pki = tmp_path / "kubernetes/pki/etcd"
    certificate.ensure(certificate.Request("ca", pki / "ca.crt", "etcd"))
    certificate.ensure(certificate.Request("leaf", pki / "healthcheck-client.crt", "client", ca_path=pki / "ca.crt"))
    shutil.copy(apiserver.kubeconfig, tmp_path / "kubernetes/admin.conf")
    monkeypatch.setenv("PATH", str(tools.directory()), prepend=":")
    here = {"shop_directory": f"{tmp_path}/shop", "shop_kubernetes": f"{tmp_path}/kubernetes"}
    block = {"block": own["tasks"], "module_defaults": own["module_defaults"]}
    block["vars"] = {**own["vars"], **here, "shop_etcd_url": apiserver.etcd}

    assert "created Namespace shop" in play([block], "--check") and not (tmp_path / "shop").exists()
    output = play([block])
    assert "changed=0" in play([block])
    assert (tmp_path / "shop/before.db").stat().st_size
    namespace, settings, secret = kubectl.query("namespace/shop", "configmap/settings", "secret/shop-tls", "-n", "shop")
    assert {"example.com/team", "pod-security.kubernetes.io/enforce"} <= namespace["metadata"]["labels"].keys()
    assert settings["data"] == {"host": "shop.example.com"}
    assert base64.b64decode(secret["data"]["tls.key"]) == (tmp_path / "shop/tls.key").read_bytes()
    assert secret["data"]["tls.key"] not in output
