"""flannel on the default versions. The lab cannot build its images, so LAB_IMAGES has to name a directory of them."""

import pytest

from lab import hosts, layout
from lab.contents import SOURCE, Selection
from tests.cluster.site import IMAGES, eventually
from tests.cluster.test_grow_and_shrink import state

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not IMAGES, reason="LAB_IMAGES names no images of flannel")]
SERVERS = ("cp1", "cp2", "cp3")
ALL = (*SERVERS, "w1", "w2")


def boot(site, **topology):
    return site.boot(Selection(SOURCE, images=IMAGES), **topology)


def pod_ranges(site, node):
    return site.get("node", node)["spec"]["podCIDRs"]


def test_vxlan_carries_a_cluster_through_a_power_cut_and_leaves_with_its_hosts(site):
    boot(site).set(kube_network_plugin="flannel")
    # As on most hosts. `state` can then show that no rule is left.
    for host in ALL:
        site.install(host, "--no-install-recommends iptables")
    before = {host: state(site, host) for host in ALL}
    site.play()
    assert not site.play().changed_hosts
    assert set(site.smoke().values()) == {"ok"}
    (of_w2,) = pod_ranges(site, "w2")
    assert "dev flannel.1" in site.on("cp2", f"ip route show {of_w2}")
    site.web_pod("lasting", "w1")
    site.kubectl("expose", "pod", "lasting", "--port=8080")
    # The workstation has no route to pods, so it answers only if their address is masqueraded.
    assert site.fetch_from("lasting", f"{layout.REGISTRY_URL}/v2/") == "{}"

    hosts.stop(*ALL)
    hosts.start(*ALL)
    eventually("the API", lambda: site.kubectl("get", "--raw=/readyz"))
    site.web_pod("afterwards", "cp2")
    assert site.fetch_from("afterwards", "http://lasting.default.svc.cluster.local:8080") == "lasting"

    site.play("remove_node", node="w2", confirm="lab")
    assert not (differing := state(site, "w2") ^ before["w2"]), sorted(differing)
    eventually("the route to w2's pods to go", lambda: not site.on("cp2", f"ip route show {of_w2}"))
    assert site.fetch_from("afterwards", "http://lasting.default.svc.cluster.local:8080") == "lasting"

    site.play("reset", confirm="lab")
    for host in ALL:
        assert not (differing := state(site, host) ^ before[host]), (host, sorted(differing))


@pytest.mark.parametrize("backend", ["host-gw", "vxlan"])
def test_dual_stack_uses_each_nodes_ip6_and_a_reset_leaves_no_route(site, backend):
    nodes = {"cp1": "fd77::1", "w1": "fd77::2"}
    boot(site, control_planes=1, workers=1)
    site.set(kube_network_plugin="flannel", flannel_backend_type=backend, ipv6_stack=True)
    for host, address in nodes.items():
        site.on(host, f"ip address add {address}/64 dev eth0 nodad")
        # flannel would take this one, through which no other host is reached.
        site.on(host, f"ip address add {address.replace('fd77', 'fd78')}/128 dev eth0 nodad")
        site.set(f"host_vars/{host}", ip6=address)
    routes = {host: site.on(host, "ip route; ip -6 route") for host in nodes}
    site.play()

    four, six = pod_ranges(site, "w1")
    ways = {"host-gw": (f"via {layout.address('w1')}", "via fd77::2"), "vxlan": ("dev flannel.1", "dev flannel-v6.1")}
    assert ways[backend][0] in site.on("cp1", f"ip route show {four}")
    assert ways[backend][1] in site.on("cp1", f"ip -6 route show {six}")
    for host in nodes:
        site.web_pod(host, host)
        spec = {"ipFamilyPolicy": "RequireDualStack", "selector": {"app": host}, "ports": [{"port": 8080}]}
        site.apply({"apiVersion": "v1", "kind": "Service", "metadata": {"name": host}, "spec": spec})
    for visitor, name in (("cp1", "w1"), ("w1", "cp1")):
        of_pod = [each["ip"] for each in site.get("pod", name)["status"]["podIPs"]]
        for four, six in (of_pod, site.get("service", name)["spec"]["clusterIPs"]):
            for address in (four, f"[{six}]"):
                assert site.fetch_from(visitor, f"http://{address}:8080") == name
    assert not site.play().changed_hosts

    site.play("reset", confirm="lab")
    assert {host: site.on(host, "ip route; ip -6 route") for host in nodes} == routes


def test_vxlan_carries_traffic_on_another_port_and_returns_to_its_own(site):
    def assert_carried(port):
        assert all(f"dstport {port} " in site.on(host, "ip -details link show flannel.1") for host in ("cp1", "w1"))
        assert site.fetch_from("here", there) == "there"

    boot(site, control_planes=1, workers=1).set(kube_network_plugin="flannel", flannel_vxlan_port=4789)
    site.play()
    site.web_pod("here", "cp1")
    there = f"http://{site.web_pod('there', 'w1')}:8080"
    assert_carried(4789)
    site.set(kube_network_plugin="flannel")
    site.play()
    assert_carried(8472)
