"""Life after an adoption, and a cluster with Kubespray's layout."""

import pytest

from lab import hosts
from tests.cluster import adopting
from tests.cluster.adopting import containers, files, name, runs_ours, step, survey

pytestmark = pytest.mark.slow


def versions(site):
    return {node["status"]["nodeInfo"]["kubeletVersion"] for node in site.get("nodes")["items"]}


def test_an_adopted_cluster_is_upgraded_changed_and_restored_onto_blank_hosts(site):
    adopting.boot(site, "usual", control_planes=1, workers=2, spare=1)
    site.kubectl("create", "secret", "generic", "before", "--from-literal=word=marmalade")
    adopting.adopt(site)
    assert "bootstrap-token" not in site.kubectl("get", "secrets", "--namespace=kube-system")
    assert "no way back" in site.refused("adopt", adopt_step="undo", confirm="shop")
    site.get("secret", "before")
    assert site.on("cp1", "find /var/log/kubernetes/audit/audit.log -user kube-apiserver -mmin -1")
    before = site.processes("cp1", "w1", "w2"), containers(site)
    site.play()
    assert (site.processes("cp1", "w1", "w2"), containers(site)) == before

    site.set(kube_version="1.34.3")
    assert "kube-proxy stays at 1.33.4" in " ".join(site.play().output.split())
    assert versions(site) == {"v1.34.3"}

    site.set(kube_version="1.34.3", coredns_foreign=False, kube_proxy_foreign=False)
    site.set("host_vars/w1", containerd_foreign=False)
    site.play()
    assert adopting.left(site) == {"containerd": ["cp1", "w2"], "hardening": ["cp1"]}
    assert runs_ours(site, "w1", "containerd") and "containerd" in site.on("w1", "apt-mark showhold")
    volumes = site.get("deployment", "coredns", "--namespace=kube-system")["spec"]["template"]["spec"]["volumes"]
    assert [each["name"] for each in volumes] == ["config"]
    assert not site.play().changed_hosts

    site.play("remove_node", node="w2", confirm=name())
    assert not site.on("w2", "pgrep containerd-shim; ls /etc/kubernetes/pki", status=None)
    site.regroup(kube_control_plane=["cp1", "spare1"], kube_node=["w1"])
    site.play()
    assert site.ready_nodes() == {"cp1", "spare1", "w1"}
    site.play("remove_node", node="spare1", confirm=name())
    site.regroup(kube_control_plane=["cp1"], kube_node=["w1"])
    site.play("rotate_encryption_key")
    site.play("rotate_ca")
    network = site.get("daemonset", "site-network", "--namespace=kube-system")
    assert "keelson.k8s/trust" in network["spec"]["template"]["metadata"]["annotations"]

    site.play("etcd_backup")
    hosts.wipe("cp1", "w1")
    site.play("etcd_restore", confirm=name(), etcd_backup="latest")
    assert site.get("secret", "before")["data"] == {"word": "bWFybWFsYWRl"}
    assert "--event-ttl=2h" in site.command_line("cp1", "kube-apiserver")
    assert versions(site) == {"v1.34.3"} and set(site.smoke().values()) == {"ok"}


def test_kubesprays_layout_goes_back_and_forth_and_is_restored(site):
    adopting.boot(site, "kubespray", control_planes=1, workers=1, etcd=3)
    everyone = ("cp1", "w1", "etcd1", "etcd2", "etcd3")
    site.kubectl("create", "secret", "generic", "before", "--from-literal=word=marmalade")
    site.web_pod("web", "w1")
    running, pristine = containers(site), files(site, *everyone)
    survey(site)

    step(site, "swap")
    assert all(runs_ours(site, host, "etcd") for host in everyone[2:])
    assert "haproxy" in site.on("w1", "ss -ltnp sport = :6443") and not site.on("w1", "ls /etc/kubernetes/manifests")
    assert site.on("cp1", "systemctl is-active k8s-certs-renew.timer", status=None) == "inactive"
    step(site, "undo")
    assert files(site, *everyone) == pristine
    assert site.on("cp1", "systemctl is-active k8s-certs-renew.timer") == "active"
    step(site, "swap")
    step(site, "commit")
    assert containers(site) == running
    assert site.on("etcd1", "readlink /usr/local/bin/etcdctl") == "/etc/keelson/etcdctl"
    site.play()

    # Its kube-proxy is still the old one, which looks for the API on the worker's own port 6443.
    site.play("etcd_backup")
    hosts.wipe(*everyone)
    site.play("etcd_restore", confirm=name(), etcd_backup="latest")
    assert site.get("secret", "before")["data"] == {"word": "bWFybWFsYWRl"}
    site.play(coredns_foreign=False, kube_proxy_foreign=False)
    assert set(site.smoke().values()) == {"ok"}
