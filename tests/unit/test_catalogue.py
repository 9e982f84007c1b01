import re

import pytest

from ansible_collections.keelson.k8s.plugins.plugin_utils import catalogue
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings.core import Settings
from tests.unit.fleet import Fleet, running

GITHUB = "https://github.com/{}/releases/download/v9.8.7/{}".format


def downloads(outcome, host):
    return [each for parts in outcome.plan.parts[host].values() for part in parts for each in part.downloads]


@pytest.mark.parametrize(
    ("name", "url", "checksums"),
    [
        ("kubelet", "https://dl.k8s.io/release/v9.8.7/bin/linux/arm64/kubelet", ".sha256"),
        ("etcd", GITHUB("etcd-io/etcd", "etcd-v9.8.7-linux-arm64.tar.gz"), "SHA256SUMS"),
        ("containerd", GITHUB("containerd/containerd", "containerd-9.8.7-linux-arm64.tar.gz"), ".sha256sum"),
        ("runc", GITHUB("opencontainers/runc", "runc.arm64"), "runc.sha256sum"),
        ("cni-plugins", GITHUB("containernetworking/plugins", "cni-plugins-linux-arm64-v9.8.7.tgz"), ".sha256"),
        ("crictl", GITHUB("kubernetes-sigs/cri-tools", "crictl-v9.8.7-linux-arm64.tar.gz"), ".sha256"),
        ("helm", "https://get.helm.sh/helm-v9.8.7-linux-arm64.tar.gz", ".sha256sum"),
        ("rclone", "https://downloads.rclone.org/v9.8.7/rclone-v9.8.7-linux-arm64.zip", "SHA256SUMS"),
    ],
)
def test_a_version_without_a_pinned_digest_uses_the_published_one(name, url, checksums):
    download = catalogue.download(name, "9.8.7", "arm64", Settings())
    assert (download.url, download.sha256) == (url, "")
    assert download.checksum_url == (url if checksums[0] == "." else url.rpartition("/")[0] + "/") + checksums


@pytest.mark.parametrize("version", [None, "1.33.13", "1.34.10", "1.35.7"])
def test_the_defaults_have_pinned_digests_on_both_architectures(version):
    outcome = Fleet("cp1", "cp2").finds("cp2", machine="aarch64").plan(kube_version=version, crictl_enabled=True)
    intel, arm = (
        {d.upstream: d.sha256 for d in downloads(outcome, h) if "rclone" not in d.url} for h in ("cp1", "cp2")
    )
    assert len(intel) == 10 and [url.replace("amd64", "arm64") for url in intel] == list(arm)
    digests = {*intel.values(), *arm.values()}
    assert len(digests) == 20 and all(re.fullmatch("[0-9a-f]{64}", digest) for digest in digests)


@pytest.mark.parametrize("minor", ["1.33", "1.34", "1.35", "1.36", "1.37"])
def test_every_minor_can_be_planned(minor):
    outcome = Fleet("cp1").plan(kube_version=f"v{minor}.1")
    assert f"/opt/keelson/kubernetes/{minor}.1/kubelet" in outcome.text("cp1", "kubelet.service")
    assert not outcome.warnings


def test_with_a_mirror_no_download_goes_elsewhere():
    for each in downloads(Fleet("cp1").plan(download_mirror="http://mirror.test/files/"), "cp1"):
        assert each.url == each.upstream.replace("https://", "http://mirror.test/files/")
        assert each.checksum_url.startswith("http://mirror.test/files/")


def test_a_given_digest_replaces_the_pinned_one():
    url = "https://dl.k8s.io/release/v1.36.3/bin/linux/amd64/kubelet"
    outcome = Fleet("cp1").plan(download_checksums={url: "SHA256:" + "AB" * 32})
    assert outcome.part("cp1", "kubelet").downloads[0].sha256 == "ab" * 32


def test_versions_outside_the_catalogue_are_refused():
    assert "Use a patch of 1.33, 1.34" in Fleet("cp1").refusal(kube_version="1.32.9")
    assert "2.1 or later" in Fleet("cp1").refusal(containerd_version="1.7.34")


@pytest.mark.parametrize("version", ["3.4.37", "3.5.9"])
def test_an_unsupported_etcd_is_refused_unless_the_check_is_skipped(version):
    assert "Supported are 3.5 from 3.5.16, 3.6 from" in Fleet("cp1").refusal(etcd_version=version)
    assert "not supported" in Fleet("cp1").plan(etcd_version=version, etcd_skip_version_check="yes").warnings


def test_etcd_gets_the_flags_of_its_own_minor():
    old, new = (Fleet("cp1").plan(etcd_version=each).text("cp1", "etcd.service") for each in ("3.5.30", "3.7.0"))
    assert "--experimental-initial-corrupt-check" in old and "--feature-gates" not in old
    assert "--feature-gates=InitialCorruptCheck=true" in new and "--experimental" not in new


def test_an_unset_version_keeps_what_the_cluster_runs():
    fleet = running(kube_version="1.34.3", etcd_version="3.5.30", runc_version="1.3.5")
    assert fleet.plan(kube_version="", etcd_version=None, runc_version=None).work == {}


def test_an_old_glibc_gets_the_static_containerd():
    outcome = Fleet("cp1", "w1").finds("cp1", glibc="2.41").finds("w1", glibc="2.34").plan()
    usual, static = (outcome.part(host, "containerd").downloads[0] for host in ("cp1", "w1"))
    assert "/containerd-2" in usual.url and "/containerd-static-2" in static.url
    assert static.sha256 and static.sha256 != usual.sha256
