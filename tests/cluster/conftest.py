"""Tests share one lab, and as far as they leave it sound, one cluster.

With KEELSON_KEEP_LAB=1 that cluster and the copies of its disks outlive the session, and the next one starts with them.
"""

import os

import pytest

from lab import copies, layout, lifecycle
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
    def clear():
        if not KEEP:
            lifecycle.down()
            copies.discard()

    clear()
    yield
    clear()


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
        needed_again = KEEP or any(item.get_closest_marker("spoils") for item in users(request, "cluster")[:-1])
        ready_made.provide(site, "cluster", needed_again, spare=3)
    SOUND.unlink(missing_ok=True)
    hosts = (layout.INVENTORY / "hosts.yml").read_text()
    yield site
    (layout.INVENTORY / "hosts.yml").write_text(hosts)
    for path in layout.INVENTORY.glob("*/*/zz-test.yml"):
        path.unlink()
    if request.node.stash.get(PASSED, False) and not request.node.get_closest_marker("spoils"):
        SOUND.touch()


@pytest.fixture
def single(site, request):
    """cp1 alone as a working cluster, and two blank spares. Each test gets a new one."""
    needed_again = KEEP or len(users(request, "single")) > 1
    ready_made.provide(site, "single", needed_again, control_planes=1, workers=0, spare=2)
    return site


@pytest.fixture
def old_cluster(site, request):
    """cp1 to cp3, w1 and w2 on the older Kubernetes and etcd. Each test gets a new one."""
    needed_again = KEEP or len(users(request, "old_cluster")) > 1
    ready_made.provide(site, "old", needed_again, ready_made.OLD)
    return site


def users(request, fixture):
    return [item for item in request.session.items if fixture in item.fixturenames]
