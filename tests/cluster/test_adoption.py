"""adopt.yml, on clusters that the real kubeadm has built."""

import json

import pytest

from lab import hosts, layout
from tests.cluster import adopting
from tests.cluster.adopting import containers, files, name, runs_ours, step, survey
from tests.cluster.site import BUSYBOX, FAILED, eventually
from tests.cluster.traffic import Traffic

pytestmark = pytest.mark.slow
SERVERS = ("cp1", "cp2", "cp3")
EVERYONE = (*SERVERS, "w1", "w2")
UNITS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet")
BROKEN = "/etc/systemd/system/{}.service.d/broken.conf"


def stored_secret(site, host, secret):
    return site.on(host, f"etcdctl get /registry/secrets/default/{secret} --print-value-only | tr -cd '[:print:]'")


def test_five_hosts_go_back_and_forth_and_no_workload_notices(site):
    adopting.boot(site, "usual")
    site.kubectl("create", "secret", "generic", "before", "--from-literal=word=marmalade")
    site.web_pod("web", "w1")
    robot = site.on("cp1", "cut -d, -f1 /srv/policies/tokens.csv")
    tokens = [robot, site.kubectl("create", "token", "default", "--duration=2h")]
    pristine = files(site, *EVERYONE)

    def all_is_as_it_was():
        for host in SERVERS:
            server = f"--server=https://{layout.address(host)}:6443"
            assert site.get("secret", "before", server)["data"] == {"word": "bWFybWFsYWRl"}
            for token in tokens:
                site.run("curl", "-fsSk", "-H", f"Authorization: Bearer {token}", f"{server[9:]}/api")
            privileged = ("run", "root", f"--image={BUSYBOX}", "--privileged", "--dry-run=server", server)
            assert "violates PodSecurity" in site.kubectl(*privileged, status=1)
        assert site.kubectl("exec", "web", "--", "cat", "/tmp/index.html") == "web"

    assert "lacks adopted.yml" in site.refused("adopt", adopt_step="swap", confirm="shop")
    assert "Nothing stands in the way" in survey(site)
    assert files(site, *EVERYONE) == pristine
    proposed = adopting.ADOPTED.read_text()
    key = site.on("cp1", "sed -n 's/.*secret: //p' /etc/kubernetes/enc/enc.yaml")
    assert name() == "shop" and robot not in proposed and key not in proposed
    assert "confirm=shop" in site.refused("adopt", adopt_step="swap")

    with Traffic(site) as traffic:
        running = containers(site)
        site.put("cp2", BROKEN.format("kube-scheduler"), "[Service]\nExecStartPre=/bin/false\n")
        assert "rolled back to its old servers" in step(site, "swap", status=FAILED).output
        assert [runs_ours(site, host, "kube-apiserver") for host in SERVERS] == [True, False, False]
        all_is_as_it_was()
        site.on("cp2", f"rm {BROKEN.format('kube-scheduler')}; systemctl daemon-reload")
        step(site, "swap")
        assert all(runs_ours(site, host, unit) for host in SERVERS for unit in UNITS)
        all_is_as_it_was()
        site.kubectl("create", "secret", "generic", "between", "--from-literal=word=quince")
        assert "k8s:enc:secretbox:v1:key:" in stored_secret(site, "cp1", "between")

        step(site, "undo")
        assert files(site, *EVERYONE) == pristine
        assert site.get("secret", "between")["data"] == {"word": "cXVpbmNl"}
        assert "keelson" not in site.kubectl("get", "clusterrolebindings,secrets,configmaps", "-A", "--output=name")
        all_is_as_it_was()

        step(site, "swap")
        step(site, "commit")
        all_is_as_it_was()
        assert containers(site) == running
    print(traffic.counts)
    counts = traffic.counts
    assert not (counts.writes_lost or counts.calls_failed), traffic.failures
    # An old API server stops without a warning to the balancer. A second without any API would fail thirty requests.
    assert len(traffic.failures) < 10, traffic.failures


def test_a_single_host_is_killed_in_each_step_and_then_brought_to_our_standard(site):
    adopting.boot(site, "bare", control_planes=1, workers=0)
    site.kubectl("create", "secret", "generic", "before", "--from-literal=word=marmalade")
    site.web_pod("web", "cp1")
    running, pristine = containers(site), files(site, "cp1")
    site.kill_during("Observe the host", "cp1", "true", "adopt")
    survey(site)

    def kill(which, task, sign):
        site.kill_during(task, "cp1", sign, "adopt", "-e", json.dumps({"adopt_step": which, "confirm": name()}))

    assert step(site, "swap", "--check").changed_hosts and files(site, "cp1") == pristine
    kill("swap", "Move the kubelet", "test -e /etc/systemd/system/kubelet.service")
    kill("swap", "Move the servers", "! test -e /etc/kubernetes/manifests/etcd.yaml")
    step(site, "swap")
    assert not step(site, "swap").changed_hosts
    site.play("etcd_backup", etcd_backup_drill=True)
    assert set(adopting.left(site)) == {"audit", "containerd", "coredns", "encryption", "hardening", "kube-proxy"}
    for playbook, more in {
        "cluster": {},
        "rotate_ca": {},
        "reset": {"confirm": name()},
        "etcd_restore": {"confirm": name(), "etcd_backup": "latest"},
        "remove_node": {"confirm": name(), "node": "cp1"},
    }.items():
        assert "would spoil the way back" in site.refused(playbook, **more)

    kill("undo", "Give the servers back", "! test -e /etc/systemd/system/etcd.service")
    kill("undo", "Put the old certificates", "! test -e /usr/local/bin/keelson")
    step(site, "undo")
    assert files(site, "cp1") == pristine and containers(site) == running

    # The power goes while neither the old etcd nor ours runs.
    kill("swap", "Move the servers", "! test -e /etc/kubernetes/manifests/etcd.yaml")
    hosts.stop("cp1")
    hosts.start("cp1")
    step(site, "swap")
    hosts.stop("cp1")
    hosts.start("cp1")
    site.await_well("cp1")
    assert all(runs_ours(site, "cp1", unit) for unit in UNITS) and not site.on("cp1", "ls /etc/kubernetes/manifests")

    kill("commit", "Delete kubeadm's join tokens", "grep -q committed /var/lib/keelson/cluster.json")
    step(site, "commit")
    site.on("cp1", "! test -e /var/lib/keelson/adoption")
    assert "marmalade" in stored_secret(site, "cp1", "before")

    head, _, _ = adopting.ADOPTED.read_text().partition("    # After the commit")
    adopting.ADOPTED.write_text(head)
    site.set(metrics_server_enabled=False)
    site.play()
    assert adopting.left(site) == {}
    assert "marmalade" not in stored_secret(site, "cp1", "before")
    assert not site.play().changed_hosts
    assert set(site.smoke().values()) == {"ok"}


def test_the_survey_names_all_that_stands_in_the_way_and_a_failed_kubelet_goes_back(site):
    adopting.boot(site, "usual", control_planes=1, workers=2)
    site.kubectl("label", "node", "w1", "disk=fast")
    overrides = json.dumps({"spec": {"nodeSelector": {"disk": "fast"}}})
    site.kubectl("run", "picky", f"--image={BUSYBOX}", f"--overrides={overrides}", "--", "sleep", "inf")
    site.kubectl("wait", "--for=condition=Ready", "pod/picky", "--timeout=120s")
    site.kubectl("label", "node", "w1", "disk-")
    site.on("w1", "echo HTTPS_PROXY=http://10.77.0.9:1 NO_PROXY='*' | tr ' ' '\\n' >/etc/default/kubelet")
    site.on("w1", "systemctl restart kubelet")
    site.on("cp1", "cd /etc/kubernetes; mv pki/front-proxy-ca.key /root; sed -i s/secretbox/aescbc/ enc/enc.yaml")
    site.regroup(kube_control_plane=["cp1"], kube_node=["w1"])
    site.set(
        kube_network_plugin="calico", kubelet_max_pods=50, kube_apiserver_enable_admission_plugins=["AlwaysPullImages"]
    )
    error = site.refused("adopt")
    for cause in (
        "default/picky no longer selects the node's labels",
        "list kubelet:HTTPS_PROXY in adopt_drop",
        "It lacks pki/front-proxy-ca.key",
        "encrypted with aescbc",
        "lacks the Nodes w2",
        'kube_network_plugin would be "calico"',
        "AlwaysPullImages",
    ):
        assert cause in error, error

    site.on("cp1", "cd /etc/kubernetes; mv /root/front-proxy-ca.key pki; sed -i s/aescbc/secretbox/ enc/enc.yaml")
    site.kubectl("label", "node", "w1", "disk=fast")
    site.regroup(kube_control_plane=["cp1"], kube_node=["w1", "w2"])
    site.set(adopt_drop=["kubelet:HTTPS_PROXY", "kubelet:NO_PROXY"])
    assert "kubelet:HTTPS_PROXY" in survey(site)
    swap = {"adopt_step": "swap", "confirm": "shop"}
    assert "kube_version would be" in site.refused("adopt", **swap, kube_version="1.34.3")
    assert "needs every host" in site.refused("adopt", "--limit=cp1,w1", **swap)
    assert "is not swapped" in site.refused("adopt", adopt_step="commit", confirm="shop")
    assert "Did you mean adopt_step" in site.refused("adopt", step="swap")
    assert "run the playbook adopt" in site.refused()

    running, pristine = containers(site), files(site, "cp1", "w1", "w2")
    only_ours = "[Service]\nExecStartPre=/bin/sh -c '! test -e /etc/systemd/system/kubelet.service'\n"
    site.put("w2", BROKEN.format("kubelet"), only_ours)
    site.on("w2", "systemctl daemon-reload")
    assert "rolled back to its old kubelet" in step(site, "swap", status=FAILED).output
    assert [runs_ours(site, host, "kubelet") for host in ("w1", "w2", "cp1")] == [True, False, False]
    site.on("w2", f"rm {BROKEN.format('kubelet')}; systemctl daemon-reload")
    step(site, "undo")
    assert files(site, "cp1", "w1", "w2") == pristine and containers(site) == running
    eventually("the nodes to be Ready", lambda: site.ready_nodes() == {"cp1", "w1", "w2"})
