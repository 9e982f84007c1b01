"""Users, the API server's policies, and kubeconfigs on the controller."""

import json

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.module_utils.pki.kubeconfig import Kubeconfig
from ansible_collections.keelson.k8s.plugins.plugin_utils.operations import kubeconfig_files
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings import access
from tests.unit.fleet import Fleet

OURS = kubeconfig_files.build(Kubeconfig("", "", "", b"ca", b"certificate", b"key"), {"lab": "https://a"})


def test_users_are_read_as_people_write_them():
    clean = access.users.parse([{"name": "a@b.org", "roles": [{"role": "view"}, {"role": "edit"}], "lifetime": "90d"}])
    assert access.users.parse('[{name: " A@B.org", roles: "view, edit"}]') == clean


@pytest.mark.parametrize(
    ("users", "words"),
    [
        (["alice"], "Give alice a namespace or roles"),
        ([{"name": "a", "groups": ["x"]}], "There is no field groups"),
        ([{"name": "admin", "roles": "view"}], "is taken"),
        ([{"name": "a", "roles": "view"}, {"name": "A", "roles": "edit"}], "is taken"),
        ([{"name": "a", "namespace": True}], "not true or false"),
        ([{"name": "a", "roles": "view", "lifetime": 90}], "At a: Give a number with a unit"),
        ([{"name": "system:admin", "roles": "view"}], "Give a name"),
        ([{"name": "a", "roles": "view", "quota": {"pods": 1}}], "A quota is for a person's own namespace"),
        ([{"name": "a", "namespace": "a", "quota": {"storage": "1Gi"}}], "At a: Its quota has storage: 1Gi. Name what"),
        ([{"name": "a", "namespace": "a", "quota": {"memory": "8GB"}}], "such as 512Mi or 8Gi"),
        ([{"name": "a", "namespace": "a", "quota": {"memory": "512m"}}], "such as 512Mi or 8Gi"),
        ([{"name": "a", "namespace": "a", "quota": {"pods": 1.5}}], "Give a whole number"),
        ([{"name": name, "namespace": "a", "quota": {"pods": name}} for name in "12"], "1 and 2 share the namespace a"),
    ],
)
def test_a_bad_user_is_refused(users, words):
    assert words in Fleet("cp1").refusal(kube_users=users)


def test_an_operators_own_authentication_flags_keep_working():
    outcome = Fleet("cp1").plan(kube_apiserver_extra_args={"oidc-issuer-url": "https://a"})
    assert "authentication-config" not in outcome.text("cp1", "kube-apiserver.service")
    assert "anonymous access is not limited" in outcome.warnings


def test_the_authentication_file_is_of_a_version_that_the_server_reads():
    for version, wanted in (("1.33.4", "v1beta1"), ("1.34.3", "v1")):
        text = Fleet("cp1").plan(kube_version=version).text("cp1", "authentication-config.yaml")
        assert json.loads(text)["apiVersion"].endswith(f"/{wanted}")


@pytest.mark.parametrize(
    "settings", [{"kube_oidc_auth": True}, {"kube_audit_policy": "policy.yml"}, {"kube_oidc_ca": "ca.crt"}]
)
def test_a_policy_that_would_stop_the_server_is_refused(settings):
    assert next(iter(settings)) in Fleet("cp1").refusal(**settings)


def test_merging_keeps_what_others_wrote_and_what_was_chosen_since():
    held = {"users": [{"name": "me", "user": {"exec": {}}}], "contexts": None, "preferences": {"colors": True}}
    first = kubeconfig_files.merged(held, OURS, "id", "config")
    assert first["users"][0] == held["users"][0] and first["preferences"] and first["current-context"] == "lab"
    first["contexts"][0]["context"]["namespace"] = "shop"
    assert kubeconfig_files.merged(first, OURS, "id", "config") == first
    with pytest.raises(Failure, match="has a cluster named lab that this playbook did not write for this cluster"):
        kubeconfig_files.merged(first, OURS, "another id", "config")


def test_a_file_with_other_content_is_not_written_over():
    with pytest.raises(Failure, match="is no kubeconfig"):
        kubeconfig_files.loads(b"some notes", "config")
    with pytest.raises(Failure, match="holds the credentials of me"):
        kubeconfig_files.refuse_to_lose({"users": [{"name": "me"}]}, OURS, "config")
