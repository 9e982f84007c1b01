"""People's grants and quotas, against a real API server."""

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.apply.kubectl import Refused
from ansible_collections.keelson.k8s.plugins.module_utils.host.changes import Changes
from ansible_collections.keelson.k8s.plugins.module_utils.kube import enrolment, users
from ansible_collections.keelson.k8s.plugins.module_utils.waiting import NotYet, wait_for
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings import access


@pytest.fixture
def converge(api):
    def run(*people, check=False):
        changes = Changes(check)
        return users.converge(api, access.users.parse(list(people)), changes), changes.done

    yield run
    run()


def soon(call, *arguments):
    """Controllers fill a new namespace, and the API server's caches follow a change, a moment later."""

    def attempt():
        try:
            return call(*arguments)
        except (Refused, AssertionError) as error:
            raise NotYet(str(error)) from None

    return wait_for("the cluster to catch up", attempt, 30)


def test_a_quota_comes_changes_and_goes_and_a_pod_needs_no_resources_of_its_own(api, apiserver, converge):
    def held():
        found = apiserver.kubectl.query("resourcequotas,limitranges", "--namespace=ann")
        return {each["kind"]: each["spec"] for each in found}

    def pod_gets_defaults():
        pod = {"metadata": {"name": "plain"}, "spec": {"containers": [{"name": "a", "image": "example.com/a"}]}}
        status, answer = api.ask("POST", "/api/v1/namespaces/ann/pods?dryRun=All", pod)
        assert status == 201, answer
        resources = answer["spec"]["containers"][0]["resources"]
        assert resources == {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}}

    ann = {
        "name": "ann",
        "namespace": "ann",
        "quota": {"cpu": 0.5, "limits": {"memory": "1024Mi"}, "count/jobs.batch": 3},
    }
    guest = {"name": "guest", "namespace": "ann"}
    foreseen = converge(ann, guest, check=True)
    assert not held() and converge(ann, guest) == foreseen
    assert held()["ResourceQuota"] == {"hard": {"cpu": "500m", "limits.memory": "1Gi", "count/jobs.batch": "3"}}
    assert converge(ann, guest)[1] == []
    soon(pod_gets_defaults)

    ann["quota"] = {"pods": 2}
    foreseen = converge(ann, guest, check=True)
    assert len(held()) == 2 and converge(ann, guest) == foreseen
    converge()
    assert held() == {"ResourceQuota": {"hard": {"pods": "2"}}}
    converge(guest)
    assert not held()


def test_a_grant_follows_the_add_on_that_makes_its_namespace(api, converge):
    dan = {"name": "dan", "roles": [{"role": "edit", "namespace": name} for name in ("late", "mistyped")]}
    first, _ = converge(dan)
    order = {"url": api.url, "timeout": 5, "nodes": [], "dns": {}, "users": access.users.parse([dan]), **vars(first)}

    def verify(check, addons_change=True):
        changes = Changes(check)
        return enrolment.verify({**order, "addons_change": addons_change}, changes)["cautions"], changes.done

    binding = "/namespaces/late/rolebindings/keelson:user:dan:edit"
    assert verify(check=True, addons_change=False) == (first.lacking, [])
    assert f"create {binding}, if the add-ons make its namespace" in verify(check=True)[1]
    api.store(f"{users.NAMESPACES}/late", {})
    still = ["kube_users names the namespace mistyped, which does not exist yet."]
    assert verify(check=False) == (still, [f"create {binding}"])
    assert api.get(users.RBAC + binding) and converge(dan)[1] == []


def test_removing_people_names_the_accounts_whose_tokens_they_could_have(api, apiserver, converge):
    kubectl = apiserver.kubectl.run
    for namespace in ("edited", "viewed", "lent"):
        kubectl("create", "namespace", namespace)
        kubectl("create", "serviceaccount", "robot", f"--namespace={namespace}")
        soon(kubectl, "get", "serviceaccount", "default", f"--namespace={namespace}")
    roles = [{"role": "edit", "namespace": "edited"}, {"role": "view", "namespace": "viewed"}]
    converge(
        {"name": "eve", "roles": roles}, {"name": "rob", "roles": "cluster-admin"}, {"name": "val", "roles": "view"}
    )
    eve = users.identity(api, "eve")
    one_token = ("--verb=create", "--resource=serviceaccounts/token", "--resource-name=robot")
    kubectl("create", "role", "token", *one_token, "--namespace=lent")
    kubectl("create", "rolebinding", "token", "--role=token", f"--user={eve}", "--namespace=lent")
    for namespace in ("edited", "lent"):
        token = soon(kubectl, "create", "token", "robot", f"--namespace={namespace}", f"--as={eve}").strip()

    def is_valid():
        review = api.call("POST", "/apis/authentication.k8s.io/v1/tokenreviews", {"spec": {"token": token}})
        return review["status"].get("authenticated", False)

    def has_ended():
        assert not is_valid()

    foreseen, _ = converge(check=True)
    of_eve, of_rob = converge()[0].cautions
    assert foreseen.cautions == [of_eve, of_rob]
    assert of_eve.startswith("eve ") and ": edited/default, edited/robot, lent/robot. " in of_eve
    assert of_rob.startswith("rob could have made tokens for every service account of the cluster")
    assert not converge()[0].cautions and is_valid()
    kubectl("delete", "serviceaccount", "robot", "--namespace=lent")
    kubectl("create", "serviceaccount", "robot", "--namespace=lent")
    soon(has_ended)


def test_the_defaults_fit_into_a_small_quota(apiserver, converge):
    bea = {"name": "bea", "namespace": "bea", "quota": {"limits": {"cpu": "300m", "memory": "256Mi"}}}
    converge(bea)
    (limit,) = apiserver.kubectl.query("limitranges", "--namespace=bea")[0]["spec"]["limits"]
    assert limit["default"] == limit["defaultRequest"] == {"cpu": "75m", "memory": "64Mi"}
    assert converge(bea)[1] == []
