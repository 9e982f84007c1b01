"""The catalogue's default versions, built from their Go modules."""

import json

import pytest
import yaml

from ansible_collections.keelson.k8s.plugins.plugin_utils import catalogue
from lab import layout
from lab.contents import SOURCE, Selection
from tests.cluster.test_upgrade import ALL, SERVERS, assert_runs, cordoned
from tests.cluster.traffic import Traffic

KUBERNETES = catalogue.DEFAULT_KUBERNETES
COMPANIONS = catalogue.COMPANIONS[catalogue.minor(KUBERNETES)]
NEXT_MINOR = "1.37.2"
# What a large fleet pays for each host.
TASKS_OF_A_NEW_WORKER, TASKS_OF_AN_UNCHANGED_WORKER = 10, 2


def given():
    return yaml.safe_load((layout.INVENTORY / "group_vars/all/lab.yml").read_text())


def test_the_defaults_build_a_cluster_that_a_rerun_leaves_alone_and_that_passes_smoke(site):
    site.boot(Selection(SOURCE))
    assert not {"kube_version", "containerd_version"} & given().keys()
    for name in ("etcd", "coredns"):
        assert catalogue.minor(given()[f"{name}_version"]) == catalogue.minor(COMPANIONS[name])
    assert site.play().tasks["w2"] <= TASKS_OF_A_NEW_WORKER

    assert site.ready_nodes() == set(ALL)
    assert_runs(site, KUBERNETES, given()["etcd_version"])
    assert len(json.loads(site.etcdctl("cp2", "member list -wjson"))["members"]) == len(SERVERS)
    runtimes = {node["status"]["nodeInfo"]["containerRuntimeVersion"] for node in site.get("nodes")["items"]}
    assert runtimes == {f"containerd://{COMPANIONS['containerd']}"}
    before = site.processes(*ALL)
    rerun = site.play()
    assert not rerun.changed_hosts and site.processes(*ALL) == before
    assert rerun.tasks["w2"] <= TASKS_OF_AN_UNCHANGED_WORKER
    assert site.smoke() == dict.fromkeys(("nodes", "pods", "exec", "logs", "traffic", "service", "dns"), "ok")
    site.on("cp1", "keelson backup --drill")
    assert not site.troubles("cp1")


@pytest.mark.slow
def test_no_client_notices_the_upgrade_to_the_next_minor(site):
    site.boot(Selection(SOURCE))
    newer = site.offer_kubernetes(NEXT_MINOR)
    site.play()
    with Traffic(site, through="w1") as traffic:
        site.play(**newer)
    print(f"To {NEXT_MINOR}: {traffic.counts}")
    traffic.assert_unharmed()
    assert_runs(site, NEXT_MINOR, given()["etcd_version"])
    assert not cordoned(site) and not site.play().changed_hosts
    assert set(site.smoke().values()) == {"ok"}
    site.on("cp1", "keelson backup --drill")
    assert not site.troubles("cp1")
