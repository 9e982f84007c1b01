"""The pod networks' options, in upstream's manifests and against its CRDs."""

import json

import pytest
import yaml

from ansible_collections.keelson.k8s.plugins.module_utils.apply import patches
from ansible_collections.keelson.k8s.plugins.plugin_utils.addons import registry
from lab import manifests
from tests.cluster.site import eventually
from tests.modules.apiserver import running
from tests.unit.fleet import Fleet

POOL = {"calico_pool_blocksize": 24, "nat_outgoing": False, "calico_mtu": 1400}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with running(tmp_path_factory.mktemp("networks")) as started:
        yield started


def step_of(network, **names):
    steps = registry.steps(Fleet("cp1").plan(kube_network_plugin=network, **names).plan.cluster, str)
    return next(step for step in steps if step.title == network)


def upstream(file, *names):
    (path,) = manifests.directory().glob(f"**/{file}")
    texts = (text for text in path.read_text().split("\n---\n") if any(f"\n  name: {name}\n" in text for name in names))
    return [yaml.load(text, yaml.CSafeLoader) for text in texts]


def accepted(server, item):
    """As the API server would store it."""
    flags = ("--server-side", "--dry-run=server", "--validate=strict", "--output=json", "--filename=-")
    return json.loads(server.kubectl.run("apply", *flags, stdin=json.dumps(item)))


def patched(server, step, items):
    return {item["kind"]: item for _, item in patches.apply(server.kubectl, [("", i) for i in items], step.patches)}


def test_flannel_takes_another_interface(server):
    step = step_of("flannel", flannel_interface="eth1", flannel_interface_regexp="10\\\\.0", flannel_cpu_limit="300m")
    (container,) = patched(server, step, step.definitions)["DaemonSet"]["spec"]["template"]["spec"]["containers"]
    assert [each for each in container["args"] if "iface" in each] == ["--iface=eth1", "--iface-regex=10\\.0"]
    assert container["resources"]["limits"] == {"cpu": "300m"}


def test_calicos_manifest_takes_the_options(server):
    step = step_of(
        "calico",
        **POOL,
        calico_wireguard_enabled=True,
        calico_ip_auto_method="interface=eth.*",
        calico_endpoint_to_host_action="DROP",
        calico_felix_prometheusmetricsenabled=True,
        calico_node_cpu_limit="0",
        calico_node_extra_envs={"FELIX_VXLANMTU": 1350},
    )
    found = patched(server, step, upstream("calico.yaml", "calico-node", "calico-config"))
    (node,) = accepted(server, found["DaemonSet"])["spec"]["template"]["spec"]["containers"]
    assert {each["name"]: each.get("value") for each in node["env"]}.items() >= {
        "CALICO_IPV4POOL_BLOCK_SIZE": "24",
        "CALICO_IPV4POOL_NAT_OUTGOING": "false",
        "IP_AUTODETECTION_METHOD": "interface=eth.*",
        "FELIX_WIREGUARDENABLED": "true",
        "FELIX_DEFAULTENDPOINTTOHOSTACTION": "drop",
        "FELIX_PROMETHEUSMETRICSENABLED": "true",
        "FELIX_VXLANMTU": "1350",
    }.items()
    assert found["ConfigMap"]["data"]["veth_mtu"] == "1400" and "limits" not in node["resources"]


@pytest.mark.slow
def test_the_operators_installation_takes_them_with_each_way_to_find_an_address(server):
    (crd,) = upstream("operator-crds.yaml", "installations.operator.tigera.io")
    server.kubectl.run("create", "--filename=-", stdin=json.dumps(crd))
    eventually("the CRD to be served", lambda: "installations" in server.kubectl.run("api-resources", "--output=name"))
    for method, found in {
        "first-found": {"firstFound": True},
        "can-reach=192.0.2.1": {"canReach": "192.0.2.1"},
        "interface=eth.*": {"interface": "eth.*"},
        "skip-interface=a": {"skipInterface": "a"},
        "cidr=192.0.2.0/24, 10.0.0.0/8": {"cidrs": ["192.0.2.0/24", "10.0.0.0/8"]},
    }.items():
        (installation,) = step_of("calico-tigera", **POOL, calico_ip_auto_method=method).definitions
        network = accepted(server, installation)["spec"]["calicoNetwork"]
        assert (network["mtu"], network["nodeAddressAutodetectionV4"]) == (1400, found)
        assert [(pool["blockSize"], pool["natOutgoing"]) for pool in network["ipPools"]] == [(24, "Disabled")]
