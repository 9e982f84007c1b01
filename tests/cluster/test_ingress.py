"""The ingress at the workers' own addresses. test_addons.py has it behind MetalLB."""

import pytest

from lab import hosts, layout
from lab.contents import Selection
from tests.cluster import visitors
from tests.cluster.site import eventually

WORKERS = [layout.address("w1"), layout.address("w2")]
ON = {"ingress_enabled": True, "gateway_api_enabled": True, "metrics_server_enabled": False, "kube_wait_timeout": 120}


def traefik_pods(site):
    return {pod["metadata"]["name"] for pod in site.get("pods", "--namespace=ingress-system")["items"]}


def published(site):
    ingress = site.get("ingress/hello", "--namespace=hello")["status"]["loadBalancer"]["ingress"]
    gateway = site.get("gateway/hello", "--namespace=hello")["status"]["addresses"]
    return [each["ip"] for each in ingress], [each["value"] for each in gateway]


@pytest.mark.slow
def test_names_answer_over_tls_at_each_worker_through_a_rollout_and_with_one_off(site):
    site.boot(Selection(full=True), control_planes=1, workers=2).set(**ON)
    assert f"Ingress: {', '.join(WORKERS)}\n" in site.play().output
    commands = [each for each in visitors.guide("sh") if "create namespace" in each or "hello.crt" in each]
    assert site.run("bash", "-eu", "-c", "".join(commands)).output.count("Hello from hello-") == 2
    eventually("both to name the workers", lambda: published(site) == (WORKERS, WORKERS))
    for address in WORKERS:
        assert "Hello from" in eventually(
            address, lambda address=address: visitors.page(site, visitors.NAMES[1], address)
        )
    assert not site.play().changed_hosts

    before, redirect = traefik_pods(site), {"entryPoints.web.http.redirections.entryPoint.to": "websecure"}
    site.set(**ON, ingress_extra_args={"accessLog": True, **redirect})
    with visitors.none_lost(site, *WORKERS):
        site.play("cluster", "--tags=addons")
        eventually("the old pods to end", lambda: not before & traefik_pods(site))
    log = site.kubectl("logs", "--namespace=ingress-system", f"--selector={visitors.TRAEFIK}")
    assert f"{layout.NETWORK}.1 - - " in log, "the client's address is lost"
    plain = site.run("curl", "--silent", "--include", "--noproxy", "*", "-H", "Host: hello.example.com", WORKERS[0])
    assert "Location: https://hello.example.com/" in plain.output

    hosts.stop("w1")
    for name in visitors.NAMES:
        assert "Hello from" in eventually(name, lambda name=name: visitors.page(site, name, *WORKERS))
    site.play("remove_node", node="w1", confirm="lab")
    eventually("w1's address to go", lambda: published(site) == (WORKERS[1:], WORKERS[1:]))
