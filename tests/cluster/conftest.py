"""Tests share one lab, and as far as they leave it sound, one cluster.

Copies of the clusters' disks serve later sessions too, until the code changes. With KEELSON_KEEP_LAB=1 they serve even
then, and the shared cluster outlives the session.
"""

import os

import pytest

from lab import layout, lifecycle
from tests.cluster import ready_made
from tests.cluster.site import Site

KEEP = bool(os.environ.get("KEELSON_KEEP_LAB"))
SOUND = layout.STATE / "shared-cluster-is-sound"
PASSED = pytest.StashKey[bool]()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.when == "call":
        item.stash[PASSED] = report.passed
    return report


def pytest_collection_modifyitems(items):
    """Those that share the cluster go first, so that it is built as seldom as can be."""
    items.sort(key=lambda item: ("cluster" not in item.fixturenames, bool(item.get_closest_marker("spoils"))))


@pytest.fixture(scope="session")
def lab_session():
    if not KEEP:
        lifecycle.down()
        ready_made.discard_if_stale()
    yield
    if not KEEP:
        lifecycle.down()


@pytest.fixture
def site(lab_session, tmp_path):
    """A workstation. The test boots the hosts that it wants."""
    return Site(tmp_path)


@pytest.fixture
def cluster(site, request):
    """cp1 to cp3, w1 and w2 as a working cluster, and three blank spares.

    A test leaves it so, or has the mark `spoils`. After that or a failure, the next test gets a new one.
    """
    if not SOUND.exists():
        ready_made.provide(site, "cluster", spare=3)
    SOUND.unlink(missing_ok=True)
    hosts = (layout.INVENTORY / "hosts.yml").read_text()
    yield site
    (layout.INVENTORY / "hosts.yml").write_text(hosts)
    for path in layout.INVENTORY.glob("*/*/zz-test.yml"):
        path.unlink()
    if request.node.stash.get(PASSED, False) and not request.node.get_closest_marker("spoils"):
        SOUND.touch()


@pytest.fixture
def single(site):
    """cp1 alone as a working cluster, and two blank spares. Each test gets a new one."""
    ready_made.provide(site, "single", control_planes=1, workers=0, spare=2)
    return site


@pytest.fixture
def old_cluster(site):
    """cp1 to cp3, w1 and w2 on the older Kubernetes and etcd. Each test gets a new one."""
    ready_made.provide(site, "old", ready_made.OLD)
    return site
