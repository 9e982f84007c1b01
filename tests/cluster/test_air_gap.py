"""Hosts that get their files from the controller: from a bundle, or with download_run_once."""

import json
import re
from collections import Counter
from contextlib import contextmanager

import pytest

from lab import layout, mirror
from tests import site_servers
from tests.cluster.site import eventually
from tests.site_servers import PASSWORD, USER

pytestmark = pytest.mark.slow
HOSTS = ("cp1", "w1")
PRIVATE = f"{layout.WORKSTATION}:5443"
CHART = {
    "Chart.yaml": "apiVersion: v2\nname: sleeper\nversion: 1.0.0\n",
    "templates/pod.yaml": "apiVersion: v1\nkind: Pod\nmetadata: {name: sleeper}\n"
    "spec: {containers: [{name: a, image: 'example.com/busybox:1.37', command: [sleep, 1d]}],"
    " terminationGracePeriodSeconds: 0}\n",
}
# Under pressure a kubelet collects every image that it may, and at once.
PRESSURE = '"evictionHard": {"imagefs.available": "99%"}, "imageMinimumGCAge": "1s",'


def publish(site):
    """A chart in a repository and a manifest, on the mirror."""
    served = layout.EXTRA_FILES / "example.com"
    for name, text in CHART.items():
        (site.directory / "sleeper" / name).parent.mkdir(exist_ok=True)
        (site.directory / "sleeper" / name).write_text(text)
    site.run("helm", "package", "sleeper", "--destination", served)
    site.run("helm", "repo", "index", served)
    (served / "map.yml").write_text("{apiVersion: v1, kind: ConfigMap, metadata: {name: from-a-url}}")
    return {
        "kube_helm_releases": [
            {"name": "sleeper", "repo": "https://example.com", "chart": "sleeper", "version": "1.0.0"}
        ],
        "kube_extra_manifests": ["https://example.com/map.yml"],
    }


@contextmanager
def private_registry(site):
    """With the lab's images, a login, and a CA that is yielded."""
    ca = site_servers.certify(site.directory, layout.WORKSTATION)
    with site.serving(*site_servers.registry(site.directory, PRIVATE, layout.REGISTRY_FILES)):
        yield ca


def images(site, host):
    return site.on(host, "ctr --namespace=k8s.io images list --quiet")


def test_a_bundle_installs_and_upgrades_with_the_mirror_off_and_its_images_outlive_collection(site):
    site.boot(control_planes=1, workers=1)
    settings = {"bundle_dir": "a bundle", **publish(site)}
    site.set(**settings, kube_version="1.33.4")
    assert "which has no bundle" in site.refused()
    site.play("bundle", "-e", "bundle_architectures=AMD64", "-e", "ansible_ssh_executable=/bin/false")
    index = json.loads((site.directory / "a bundle/bundle.json").read_text())
    (site.directory / "a bundle" / index["files"]["https://example.com/map.yml"]["path"]).write_text("damaged")
    assert site.play("bundle").changed_hosts and not site.play("bundle").changed_hosts

    mirror.stop()
    assert "w1: Its package sources do not offer haproxy, iptables, nftables." in site.refused()
    mirror.start()
    for host in HOSTS:
        site.install(host, " ".join(index["packages"]))
    mirror.stop()
    site.play()
    site.kubectl("wait", "--for=condition=Ready", "pod/sleeper", "--timeout=60s")
    site.kubectl("get", "configmap", "from-a-url")
    assert not site.play().changed_hosts

    site.set(**settings, kube_version="1.34.3")
    error = site.refused()
    assert "lacks" in error and "v1.34.3" in error
    mirror.start()
    site.play("bundle")
    mirror.stop()
    site.kubectl("delete", "pod", "sleeper")
    site.play()
    assert site.get("node", "w1")["status"]["nodeInfo"]["kubeletVersion"].startswith("v1.34.3")

    site.on("w1", f"sed -i '1a {PRESSURE}' /var/lib/kubelet/config.yaml && systemctl restart kubelet")
    eventually("the old bundle's image to be collected", lambda: "kube-proxy:v1.33.4" not in images(site, "w1"))
    assert "example.com/busybox:1.37" in images(site, "w1")
    assert site.on("w1", "ls ~ops/.ansible/tmp") == ""

    with private_registry(site) as ca:
        site.set(
            **settings,
            quay_image_repo=f"{PRIVATE}/library",
            containerd_registries_mirrors=[{"prefix": PRIVATE, "mirrors": [{"host": PRIVATE, "ca": ca}]}],
            containerd_registry_auth=[{"registry": PRIVATE, "username": USER, "password": PASSWORD}],
        )
        assert "p@ss" not in site.play("cluster", "-vvv", "--diff").output
        for name, image in (("mirrored", "quay.io/busybox:1.37"), ("direct", f"{PRIVATE}/busybox:1.37")):
            site.kubectl("run", name, f"--image={image}", "--image-pull-policy=Always", "--", "sleep", "1d")
        site.kubectl("wait", "--for=condition=Ready", "pod/mirrored", "pod/direct", "--timeout=90s")
    site.play("smoke")


def test_with_download_run_once_the_controller_fetches_each_file_once_and_hosts_only_knock(site):
    def binaries_asked_for(after):
        log = (layout.LOGS / "mirror.log").read_text()[after:]
        return Counter(re.findall(r'^(\S+) .*"GET /((?:dl\.k8s\.io|github\.com)\S+) ', log, re.M))

    site.boot(control_planes=1, workers=2, spare=1)
    site.set(download_run_once=True)
    site.play("cluster", "--check")
    checked = len((layout.LOGS / "mirror.log").read_text())
    assert layout.WORKSTATION not in {client for client, _ in binaries_asked_for(0)}
    site.play()
    asked = binaries_asked_for(checked)
    assert set(asked.values()) == {1}, asked
    assert {path for client, path in asked if client == layout.WORKSTATION} == {path for _, path in asked}
    assert site.ready_nodes() == {"cp1", "w1", "w2"} and site.on("w2", "ls ~ops/.ansible/tmp") == ""
    assert not site.play().changed_hosts

    site.regroup(kube_control_plane=["cp1"], kube_node=["w1", "w2", "spare1"])
    cut_off = {"http_proxy": "http://127.0.0.1:9", "no_proxy": ""}
    run = site.run("env", *map("=".join, cut_off.items()), "NO_PROXY=", "ansible-playbook", "keelson.k8s.cluster")
    assert run.output.count("each host downloads for itself") == 1 and "spare1" in site.ready_nodes()
