"""What a bundle has to hold, and what a plan takes from one."""

import json
from dataclasses import replace

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.module_utils.host.images import mark
from ansible_collections.keelson.k8s.plugins.plugin_utils.bundle import image_names, index, needs
from ansible_collections.keelson.k8s.plugins.plugin_utils.problems import Problems
from tests.unit.fleet import Fleet

PAUSE, PROXY = "registry.k8s.io/pause:3.10.2", "registry.k8s.io/kube-proxy:v1.36.3"
IMAGES = [PAUSE, PROXY, "registry.k8s.io/coredns/coredns:v1.14.2", "docker.io/cloudnativelabs/kube-router:v2.11.1"]
ENTRY = index.Entry("files/any", "a" * 64)


@pytest.fixture
def fleet(tmp_path):
    return Fleet("cp1", "w1", bundle_dir=str(tmp_path), kube_network_plugin="bridge", metrics_server_enabled=False)


def fill(fleet, directory, without=""):
    wanted = needs.of(fleet.cluster(Problems()), Problems())
    (directory / "files").mkdir(exist_ok=True)
    (directory / ENTRY.path).touch()
    files, images = (
        {key: ENTRY for key in keys if not (without and without in key)} for keys in (wanted.downloads, IMAGES)
    )
    index.Index(directory, files, {"amd64": images}).save()
    index.load.cache_clear()


@pytest.mark.parametrize(
    ("written", "full"),
    [
        ("busybox", "docker.io/library/busybox:latest"),
        ("index.docker.io/busybox:1", "docker.io/library/busybox:1"),
        ("rancher/a:v1", "docker.io/rancher/a:v1"),
        ("localhost:5000/a", "localhost:5000/a:latest"),
        ("quay.io/cilium/cilium:v1@sha256:ab", "quay.io/cilium/cilium@sha256:ab"),
    ],
)
def test_an_image_is_named_as_containerd_names_it(written, full):
    assert image_names.full_name(written) == full


def test_images_are_found_at_any_depth_but_not_in_a_schema():
    pod = {"initContainers": [{"image": "a"}], "containers": [{"image": "b:1", "imagePullPolicy": "Always"}]}
    schema = {"containers": {"properties": {"image": {"type": "string"}}}}
    found = list(
        image_names.containers([{"spec": {"jobTemplate": {"spec": pod}}}, schema, {"containers": [{"image": "c:1"}]}])
    )
    assert [(each["image"], image_names.is_always_pulled(each)) for each in found] == [
        ("a", True),
        ("b:1", True),
        ("c:1", False),
    ]


def test_each_architecture_that_was_read_or_given_is_gathered(fleet):
    read = needs.of(fleet.finds("w1", machine="aarch64", glibc="2.34").cluster(Problems()), Problems())
    names = {url.partition("/linux/")[2] or url.rpartition("/")[2] for url in read.downloads}
    assert {"amd64/kube-apiserver", "arm64/kubelet", "containerd-static-2.3.4-linux-arm64.tar.gz"} < names
    assert "arm64/kube-apiserver" not in names and read.architectures == {"amd64", "arm64"}
    assert PAUSE in read.images and {"haproxy", "python3-cryptography"} < read.packages

    problems = Problems()
    needs.of(fleet.switch_off("cp1", "w1").cluster(problems, needs_hosts=False), problems)
    assert problems.errors == ["cp1, w1: It was not read, so its architecture is unknown. Set bundle_architectures."]
    assumed = needs.of(fleet.cluster(problems, needs_hosts=False, bundle_architectures="ARM64"), problems)
    assert all("arm64" in url and download.url == url for url, download in assumed.downloads.items())


def test_a_plan_takes_everything_from_the_bundle_and_then_nothing(fleet, tmp_path):
    fill(fleet, tmp_path)
    outcome = fleet.plan(download_mirror="http://mirror.example.com")
    assert "mirror.example.com" not in json.dumps([step for name, step in outcome.steps.items() if name != "addons"])
    assert outcome.part("w1", "kubelet").downloads[0].url == f"bundle:{tmp_path}/files/any"
    assert sorted(outcome.steps["images"]["w1"]["archives"]) == sorted(IMAGES)
    assert "haproxy" in outcome.steps["reach"]["w1"]["packages"]

    loaded = dict.fromkeys(IMAGES, mark(ENTRY.sha256))
    fleet.converge().finds("cp1", images=loaded).finds("w1", images={**loaded, PAUSE: "other", "old": "a"})
    (order,) = fleet.plan().steps["images"].values()
    assert (list(order["archives"]), order["released"]) == ([PAUSE], ["old"])


@pytest.mark.parametrize("without", ["amd64/kubelet", PAUSE, PROXY])
def test_what_a_bundle_lacks_is_named_before_any_change(fleet, tmp_path, without):
    fill(fleet, tmp_path, without)
    assert without in fleet.refusal()


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"metrics_server_enabled": True, "metrics_server_nodeselector": {"a": "b"}}, "metrics-server:v"),
        ({"bundle_images": "a:1"}, "docker.io/library/a:1 for amd64"),
        ({"kubelet_static_pods": {"a": {"spec": {"containers": [{"image": "b:1"}]}}}}, "library/b:1"),
        ({"kube_network_plugin": "calico-tigera", "calico_tigera_installation": {"registry": "a"}}, "bundle_images"),
    ],
)
def test_an_image_that_a_later_setting_calls_for_is_missed(fleet, tmp_path, settings, said):
    fill(fleet, tmp_path)
    assert said in "".join(fleet.refusals(**settings))


def test_a_manifest_that_the_bundle_lacks_or_has_damaged_is_refused(fleet, tmp_path):
    url = "https://example.com/a.yml"
    fill(fleet, tmp_path)
    assert f"lacks {url}" in fleet.refusal(kube_extra_manifests=url)
    bundle = index.load(str(tmp_path))
    replace(bundle, files={**bundle.files, url: ENTRY}).save()
    index.load.cache_clear()
    with pytest.raises(Failure, match="has no sound"):
        fleet.plan(kube_extra_manifests=url)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"format": 2}', "from a newer release"),
        ("{", "is damaged"),
        ('{"format": 1, "images": {}, "packages": [], "files": {"a": {"path": "../a", "sha256": ""}}}', "is damaged"),
    ],
)
def test_an_index_that_cannot_be_used_is_refused(fleet, tmp_path, text, said):
    (tmp_path / index.NAME).write_text(text)
    assert said in fleet.refusal()
