"""What fetches from upstream, with a mirror of the lab's own builds in upstream's place."""

import hashlib
import json
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest
import yaml

from ansible_collections.keelson.k8s.plugins.plugin_utils import catalogue
from lab import CHECKOUT, cache, conda, debian, file_server, layout, lifecycle, upstream
from lab.contents import SOURCE, UPSTREAM, Selection
from lab.shell import run, wait_for
from tests.cluster.test_flannel import IMAGES
from tests.modules.apiserver import free_ports


def test_the_catalogue_takes_the_checksums_that_a_mirror_publishes_but_never_the_labs_for_its_own(site):
    site.boot(control_planes=1, workers=0)
    settings = yaml.safe_load((layout.INVENTORY / "group_vars/all/lab.yml").read_text())
    own, table = catalogue.CHECKSUMS.read_text(), site.directory / "checksums.tsv"
    header = own.splitlines(keepends=True)[0]
    table.write_text(header)
    versions = " ".join(
        f"{name}_version={settings[f'{name}_version']}" for name in ("kube", "etcd", "runc", "cni", "helm", "rclone")
    )

    def make(versions, options="", status=0):
        options = f"ARGS=--mirror={layout.MIRROR_URL} --architecture={layout.ARCHITECTURE} {options}"
        return site.run("make", "-C", CHECKOUT, "catalogue", f"VERSIONS={versions}", options, status=status).output

    assert "10 new, and 0 as they were" in make(versions, f"--table={table}")
    pinned = catalogue.pinned(table)
    assert {name for name, _, _ in pinned} >= {"kubelet", "etcd", "runc", "cni-plugins", "helm", "rclone"}
    for (name, version, arch), digest in pinned.items():
        assert digest == settings["download_checksums"][catalogue.SOURCES[name].url.format(version=version, arch=arch)]
    assert "must not be pinned" in make(versions, status=2)
    assert catalogue.CHECKSUMS.read_text() == own
    assert not [digest for digest in settings["download_checksums"].values() if digest in own]


@contextmanager
def mirror_on_loopback(directory, contents):
    """Yields the settings that lead to it."""
    files, registry = (f"127.0.0.1:{port}" for port in free_ports(2))
    config = {"version": "0.1", "storage": {"filesystem": {"rootdirectory": "registry"}}, "http": {"addr": registry}}
    (directory / "registry.json").write_text(json.dumps(config))
    with ExitStack() as stack:
        for words in (
            (sys.executable, "-I", file_server.__file__, *files.split(":"), *contents.directories),
            (debian.stable() / "usr/bin/docker-registry", "serve", "registry.json"),
        ):
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            stack.callback(stack.enter_context(subprocess.Popen(words, cwd=directory, **quiet)).kill)
        for url in (files, f"{registry}/v2/"):
            wait_for(url, 60, "curl", "--noproxy", "*", "-fsS", f"http://{url}")
        for image in contents.images:
            for name in image.names:
                run(conda.utilities() / "crane", "push", image.pushable(directory), f"{registry}/{name}")
        yield {"download_mirror": f"http://{files}", "registry_mirror": f"http://{registry}"}


@pytest.mark.slow
def test_a_lab_from_upstream_serves_what_bundle_gathered_and_builds_a_cluster(site, monkeypatch):
    # The real bundle's place, which must not come to hold the lab's builds.
    monkeypatch.setattr(upstream, "BUNDLE", "bundle-of-a-test")
    contents = Selection(SOURCE, images=IMAGES).build()
    settings = {name: value for name, value in contents.settings.items() if not IMAGES or "network" not in name}
    file = site.directory / "settings.yml"
    try:
        with mirror_on_loopback(site.directory, contents) as servers:
            file.write_text(yaml.safe_dump({**settings, **servers}))
            site.boot(Selection(UPSTREAM, settings=file), control_planes=1, workers=1)
        written = yaml.safe_load((layout.INVENTORY / "group_vars/all/lab.yml").read_text())
        assert written["download_mirror"] == layout.MIRROR_URL and "kube_version" not in written
        site.play()
        assert set(site.smoke().values()) == {"ok"}
        assert ("kube-flannel" in site.kubectl("get", "namespaces")) == bool(IMAGES)
        with contents.kubectl.open("rb") as built:
            digest = hashlib.file_digest(built, "sha256").hexdigest()
        assert site.on("cp1", "sha256sum /usr/local/bin/kubectl").split()[0] == digest
    finally:
        lifecycle.down()
        shutil.rmtree(cache.ROOT / upstream.BUNDLE, ignore_errors=True)
