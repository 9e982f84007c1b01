"""The enforcer of NetworkPolicy. The lab cannot build its image, so LAB_IMAGES has to name a directory with it."""

import pytest

from lab.contents import SOURCE, Selection
from tests.cluster.site import IMAGES, eventually
from tests.cluster.test_grow_and_shrink import state

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not IMAGES, reason="LAB_IMAGES names no image of kube-router")]
NODES = ("cp1", "w1")
POLICY = {
    "apiVersion": "networking.k8s.io/v1",
    "kind": "NetworkPolicy",
    "metadata": {"name": "friends"},
    "spec": {
        "podSelector": {"matchLabels": {"app": "shop"}},
        "ingress": [{"from": [{"podSelector": {"matchLabels": {"app": "friend"}}}]}],
    },
}
ENFORCER = ("--namespace=kube-system", "daemonset/network-policy")


def admitted(site, address):
    """The pods that get the shop's page."""
    wget = ("--", "sh", "-c", f"wget -q -T 3 -O - http://{address}:8080 2>&1 || true")
    return {pod for pod in ("friend", "stranger", "neighbour") if site.kubectl("exec", pod, *wget) == "shop"}


def leftovers(site, host):
    return site.on(host, "iptables-save | grep -E 'KUBE-(ROUTER|NWPLCY|POD-FW)'; ipset list -name")


@pytest.mark.parametrize(("network", "mode"), [("flannel", "iptables"), ("bridge", "nftables")])
def test_a_cluster_with_policies_is_asked_and_they_hold_until_the_enforcer_is_switched_off(site, network, mode):
    site.boot(Selection(SOURCE, images=IMAGES), control_planes=1, workers=1)
    for host in NODES:
        site.install(host, "--no-install-recommends iptables ipset")
    before = {host: state(site, host) for host in NODES}
    base = {"kube_network_plugin": network, "kube_proxy_mode": mode}
    site.set(**base)
    site.play()
    site.web_pod("friend", "cp1")
    site.web_pod("stranger", "cp1")
    site.web_pod("neighbour", "w1")
    shop = site.web_pod("shop", "w1")
    site.kubectl("expose", "pod/shop", "--port=8080")
    service = site.get("service/shop")["spec"]["clusterIP"]
    site.apply(POLICY)
    assert len(admitted(site, shop)) == 3
    assert any("default/friends" in each for each in site.troubles("cp1"))

    # null undoes the lab's own false.
    site.set(**base, kube_network_policy=None)
    assert "default/friends" in site.refused()
    site.set(**base, kube_network_policy=True)
    site.play()
    eventually("the policy to hold", lambda: admitted(site, shop) == admitted(site, service) == {"friend"})
    site.set(**base, kube_network_policy=None)
    assert not site.play().changed_hosts
    assert not site.troubles("cp1")

    # The stranger tries ten times a second while the enforcer restarts, in its strict form.
    knock = f"while [ ! -e /tmp/end ]; do wget -q -T 2 -O - http://{shop}:8080 2>&1 & sleep 0.1; done; wait"
    with site.start("kubectl", "exec", "stranger", "--", "sh", "-c", knock) as stranger:
        site.play("cluster", "--tags=addons", kube_network_policy_strict=True)
        site.kubectl("exec", "stranger", "--", "touch", "/tmp/end")
        answers = stranger.communicate(timeout=30)[0].splitlines()
    print(f"attempts while the enforcer restarted: {len(answers)}")
    assert len(answers) > 20 and all(each.startswith("wget: ") for each in answers), set(answers)
    assert site.get(*ENFORCER)["status"]["observedGeneration"] == 2
    assert set(site.smoke().values()) == {"ok"}

    assert all("KUBE-SRC" in leftovers(site, host) for host in NODES)
    site.set(**base)
    assert "remove the rules of NetworkPolicy" in site.play().output
    assert len(admitted(site, service)) == 3 and not any(leftovers(site, host) for host in NODES)
    assert not site.play().changed_hosts

    site.kubectl("delete", "networkpolicy/friends")
    site.set(**base, kube_network_policy=None)
    site.play()
    site.apply(POLICY)
    eventually("the policy to hold", lambda: admitted(site, service) == {"friend"})
    site.play("reset", confirm="lab", skip_backup=True)
    for host in NODES:
        assert not leftovers(site, host) and not (differing := state(site, host) ^ before[host]), sorted(differing)
