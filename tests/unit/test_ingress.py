"""Where the ingress runs, what it refuses, and the add-ons that go with it."""

import pytest

from ansible_collections.keelson.k8s.plugins.plugin_utils.addons import registry
from tests.unit.addon_clusters import cluster
from tests.unit.fleet import Fleet

METALLB = {"metallb_addresses": "198.51.100.0/28"}


def steps(**settings):
    return {step.name: step for step in registry.steps(cluster(**settings), str)}


def pod(**settings):
    objects = steps(ingress_enabled=True, **settings)["addon-ingress"].definitions
    return next(each for each in objects if each["kind"] == "DaemonSet")["spec"]["template"]["spec"]


def test_it_runs_on_the_control_plane_only_if_there_is_no_worker():
    assert not pod()["tolerations"] and pod(workers=0)["tolerations"]


def test_an_extra_flag_replaces_ours_in_any_case_and_stays_text():
    flags = pod(ingress_extra_args={"GLOBAL.checknewversion": True, "a.b": "$(HOME): x"})["containers"][0]["args"]
    assert [each for each in flags if "checknewversion" in each] == ["--global.checknewversion=true"]
    assert "--a.b=$$(HOME): x" in flags


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"kube_proxy_mode": "ipvs"}, "ipvs mode"),
        ({"ingress_address": "192.0.2.200"}, "MetalLB is off"),
        ({"node_taints": "a=b:NoSchedule"}, "every node has node_taints"),
        ({"kube_schedule_on_control_plane": True, "kube_apiserver_port": 443}, "port 443 from kube-apiserver"),
    ],
)
def test_what_would_not_work_is_refused(settings, words):
    assert words in Fleet("cp1", "w1", ingress_enabled=True).refusal(**settings)


def test_a_web_server_on_a_worker_keeps_its_port():
    fleet = Fleet("cp1", "w1", "w2", ingress_enabled=True).finds("cp1", "w2", listening={"80": "nginx"})
    assert fleet.refusal().startswith("w2: ingress_enabled would take the traffic of port 80 from nginx.")
    assert fleet.plan(**METALLB).steps["ingress"]["cp1"]["service"] == "traefik"


def test_the_gateway_class_comes_with_the_ingress_and_after_its_crd():
    names = list(steps(ingress_enabled=True, gateway_api_enabled=True))
    assert names.index("addon-gateway-api") < names.index("addon-ingress-gateways")
    assert "addon-ingress-gateways" not in steps(gateway_api_enabled=True) | steps(ingress_enabled=True)
    assert "no GatewayClass" in Fleet("cp1").plan(gateway_api_enabled=True).notes


def test_cert_manager_gives_way_to_the_operators_own_release():
    own = [{"name": "certs", "chart": "oci://example.com/charts/cert-manager", "version": "1.0.0"}]
    assert "addon-cert-manager" in steps(cert_manager_enabled=True)
    assert "addon-cert-manager" not in steps(cert_manager_enabled=True, kube_helm_releases=own)
