"""The preset of cert-manager's own chart, against an API server. No pod runs here."""

import shutil
import subprocess
from dataclasses import replace

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.addons import runner
from ansible_collections.keelson.k8s.plugins.module_utils.addons.order import AddonPlan
from ansible_collections.keelson.k8s.plugins.module_utils.decoder import decode
from ansible_collections.keelson.k8s.plugins.plugin_utils.addons import registry
from ansible_collections.keelson.k8s.plugins.plugin_utils.addons.cert_manager.addon import CertManager
from lab import golang, tools
from tests.modules.conftest import serve
from tests.modules.test_addons import serving
from tests.unit.addon_clusters import cluster


@pytest.fixture(scope="module")
def apiserver(tmp_path_factory):
    yield from serve(tmp_path_factory)


@pytest.fixture
def mirror(tmp_path):
    """Its Go module holds the chart, which upstream's release gives its version."""
    helm, version, repository = tools.directory() / "helm", f"v{CertManager.newest}", tmp_path / "charts.jetstack.io"
    source = golang.module_directory("github.com/cert-manager/cert-manager", CertManager.newest)
    shutil.copytree(source / "deploy/charts/cert-manager", tmp_path / "chart")
    stamps = (f"--version={version}", f"--app-version={version}")
    subprocess.run([helm, "package", tmp_path / "chart", *stamps, f"--destination={repository}"], check=True)
    subprocess.run([helm, "repo", "index", repository], check=True)
    with serving(tmp_path) as url:
        yield url


@pytest.mark.slow
def test_it_is_installed_settles_and_leaves(apiserver, kubectl, mirror, tmp_path):
    def apply(check=False, **settings):
        # The hook would wait for a pod.
        values = {"startupapicheck": {"enabled": False}}
        order = registry.order(cluster(download_mirror=mirror, cert_manager_values=values, **settings), None)
        order = replace(decode(AddonPlan, order), kubectl=kubectl.program, helm=str(tools.directory() / "helm"))
        steps = [replace(step, wait=False) for step in order.steps if step.title == "cert-manager"]
        return runner.carry_out(replace(order, steps=steps), str(apiserver.kubeconfig), check, str(tmp_path / "cache"))

    def found():
        kinds = "crds,clusterroles,deployments,validatingwebhookconfigurations"
        return [name for name in kubectl.run("get", kinds, "-A", "--output=name").split() if "cert-manager" in name]

    on = {"cert_manager_enabled": True, "gateway_api_enabled": True, "cert_manager_nodeselector": {"a": "b"}}
    assert apply(**on)["changed"] and not apply(**on)["changed"]
    assert "customresourcedefinition.apiextensions.k8s.io/clusterissuers.cert-manager.io" in found()
    (controller,) = kubectl.query("deployment", "cert-manager", "--namespace=cert-manager")
    pod = controller["spec"]["template"]["spec"]
    assert pod["containers"][0]["image"] == f"quay.io/jetstack/cert-manager-controller:v{CertManager.newest}"
    assert pod["nodeSelector"]["a"] == "b" and pod["tolerations"]
    (config,) = kubectl.query("configmap", "cert-manager", "--namespace=cert-manager")
    assert "gatewayAPI:\n  enabled: true" in config["data"]["config.yaml"]
    kubectl.run("create", "secret", "generic", "cert-manager-webhook-ca", "--namespace=cert-manager")
    assert not apply(check=True)["notes"]
    # An issuer's key is the operator's.
    kubectl.run("create", "secret", "generic", "issuer", "--namespace=cert-manager")
    previewed, removed = apply(check=True), apply()
    assert previewed["notes"] == removed["notes"] and "holds Secret cert-manager/issuer" in removed["notes"][0]
    assert removed["changed"] and not found()
    assert kubectl.run("get", "secrets", "--namespace=cert-manager", "--output=name").split() == ["secret/issuer"]
