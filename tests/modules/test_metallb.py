"""A renamed pool, with MetalLB's own controller handing out the addresses. No speaker runs, and no webhook."""

import shlex
import subprocess

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.kube import load_balancers
from ansible_collections.keelson.k8s.plugins.module_utils.waiting import NotYet, wait_for
from ansible_collections.keelson.k8s.plugins.plugin_utils.addons.metallb import config
from lab import golang, manifests
from tests.modules.apiserver import free_ports
from tests.modules.conftest import serve
from tests.unit.fleet import running

RANGE = "198.51.100.1-198.51.100.9"


@pytest.fixture(scope="module")
def apiserver(tmp_path_factory):
    yield from serve(tmp_path_factory)


@pytest.fixture
def controller(apiserver, api, tmp_path):
    assert load_balancers.assignments(api) == []
    (manifest,) = manifests.directory().rglob("metallb-native.yaml")
    apiserver.kubectl.run("create", f"--filename={manifest}")
    apiserver.kubectl.run("delete", "validatingwebhookconfiguration", "metallb-webhook-configuration")
    apiserver.kubectl.run("wait", "--for=condition=Established", "crds", "--all")
    # It looks for the pod that it runs in.
    apiserver.kubectl.run("run", "controller", "--image=example.com/a", f"--namespace={config.NAMESPACE}")
    metrics, health = free_ports(2)
    flags = [f"--namespace={config.NAMESPACE}", "--pod-name=controller", "--webhook-mode=disabled"]
    command = [golang.METALLB_CONTROLLER.path(), *flags, f"--port={metrics}", f"--health-probe-port={health}"]
    env = {"KUBECONFIG": str(apiserver.kubeconfig)}
    with (
        open(tmp_path / "controller.log", "w") as log,
        subprocess.Popen(command, env=env, stdout=log, stderr=log) as run,
    ):
        yield
        run.kill()


@pytest.mark.slow
def test_a_rename_is_refused_until_its_commands_are_run_and_then_every_service_keeps_its_address(
    apiserver, api, controller
):
    kubectl = apiserver.kubectl.run

    def settings(pool):
        return {"address_pools": {pool: {"ip_range": [RANGE]}}, "layer2": [pool]}

    def addresses(pool, count):
        def probe():
            found = {each.service: each.address for each in load_balancers.assignments(api) if each.pool == pool}
            if len(found) != count:
                raise NotYet(str(found))
            return found

        return wait_for(f"{count} Services to have addresses of {pool}", probe, 60)

    def have_none():
        if any(each["status"]["loadBalancer"] for each in api.items("/api/v1/services")):
            raise NotYet("one has an address")

    def rename(old, new):
        kubectl("delete", "ipaddresspool", old, f"--namespace={config.NAMESPACE}")
        wait_for("the Services to lose their addresses", have_none, 60)
        apiserver.kubectl.apply(config.objects(settings(new)))

    def expose(pool):
        """The first address is left free, so Services that start afresh cannot all get the same again."""
        for count, name in enumerate(("gone", "a", "b"), 1):
            kubectl("create", "service", "loadbalancer", name, "--tcp=80")
            addresses(pool, count)
        kubectl("delete", "service", "gone")
        return addresses(pool, 2)

    def fleet():
        return running("cp1").finds("cp1", load_balancers=load_balancers.assignments(api))

    apiserver.kubectl.apply(config.objects(settings("old")))
    before = expose("old")
    assert fleet().plan(metallb_config=settings("old"))

    # What the refusal is for.
    rename("old", "middle")
    assert addresses("middle", 2) != before

    kubectl("delete", "service", "a", "b")
    before = expose("middle")
    kubectl("annotate", "service", "b", "metallb.universe.tf/address-pool=middle")
    refusal, *commands = fleet().refusals(metallb_config=settings("new"))
    assert "pool middle that the inventory puts in the pool new" in refusal and len(commands) == 2
    for command in commands:
        kubectl(*shlex.split(command)[1:])
    assert fleet().plan(metallb_config=settings("new"))
    rename("middle", "new")
    assert addresses("new", 2) == before
