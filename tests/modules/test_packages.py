"""Packages with a real apt and a real dnf, each in a root directory of its own and with a repository on loopback."""

import fcntl
import functools
import http.server
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from lab import debian, disk
from lab.shell import remove, run
from tests.modules.conftest import CHECKOUT

pytestmark = pytest.mark.slow
# By name, what each depends on.
PACKAGES = {"sample-tool": ["sample-library"], "sample-library": [], "sample-other": []}
LOCKS = {
    "apt": ["var/lib/apt/lists/lock", "var/cache/apt/archives/lock", "var/lib/dpkg/lock-frontend"],
    "dnf": ["var/cache/dnf/metadata_lock.pid", "var/lib/rpm/.rpm.lock"],
}
CALL = """\
from keelson import errors, waiting
from keelson.host import packages
waiting.publish_in("/news")
waiting.QUIET_SECONDS, packages.PAUSES = 0, (0, 0)
try:
    {}
except errors.Failure as error:
    print(error)
"""


class Source(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.server.refuses(self.path):
            self.send_error(429)
        else:
            super().do_GET()

    def log_message(self, *_):
        pass


@dataclass
class System:
    kind: str
    root: Path
    server: http.server.HTTPServer

    def run(self, *words):
        return run(
            "chroot", self.root, *words, env={"PATH": "/usr/sbin:/usr/bin", "HOME": "/root"}, timeout=600
        ).strip()

    def call(self, line):
        return self.run("python3", "-c", CALL.format(line))

    def samples(self):
        return self.call("print(*sorted(name for name in packages.installed() if name.startswith('sample')))").split()


def with_apt(root, repository, url):
    run("cp", "--archive", disk.root(), root)
    for name, needs in PACKAGES.items():
        control = root / f"tmp/{name}/DEBIAN/control"
        control.parent.mkdir(parents=True)
        fields = {"Package": name, "Version": "1", "Architecture": "all", "Depends": ", ".join(needs)}
        control.write_text("".join(f"{key}: {value}\n" for key, value in fields.items() if value))
        run("dpkg-deb", "--build", control.parents[1], repository)
    disk.index(repository)
    (root / "etc/apt/sources.list").write_text(f"deb [trusted=yes] {url} ./\n")


def with_dnf(root, repository, url):
    run("cp", "--archive", debian.dnf(), root)
    (root / "etc/yum.repos.d").mkdir(exist_ok=True)
    (root / "etc/yum.repos.d/own.repo").write_text(f"[own]\nname=own\nbaseurl={url}\ngpgcheck=0\n")
    for name, needs in PACKAGES.items():
        fields = [f"Name: {name}", "Version: 1", "Release: 1", "Summary: -", "License: -", "BuildArch: noarch"]
        spec = [*fields, *(f"Requires: {each}" for each in needs), "%description", "%files"]
        (root / f"{name}.spec").write_text("\n".join(spec))
        run("chroot", root, "rpmbuild", "-bb", "--define", "_rpmdir /rpms", f"/{name}.spec")
    run("chroot", root, "createrepo_c", "/rpms")
    shutil.copytree(root / "rpms", repository, dirs_exist_ok=True)


@pytest.fixture(scope="module", params=LOCKS)
def installation(request, tmp_path_factory):
    root, repository = tmp_path_factory.mktemp(request.param) / "root", tmp_path_factory.mktemp("repository")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Source, directory=repository)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        {"apt": with_apt, "dnf": with_dnf}[request.param](root, repository, f"http://127.0.0.1:{server.server_port}")
        shutil.copytree(CHECKOUT / "plugins/module_utils", root / "keelson")
        yield System(request.param, root, server)
        server.shutdown()
    remove(root)


@pytest.fixture
def system(installation):
    installation.server.refuses = lambda path: False
    if left := installation.samples():
        installation.call(f"packages.erase({left})")
    for downloaded in installation.root.glob("var/cache/apt/archives/*.deb"):
        downloaded.unlink()
    return installation


def test_packages_come_with_what_they_need_and_go_unless_another_needs_them(system):
    wanted = ["sample-tool", "sample-other"]
    assert system.call(f"print(packages.missing({wanted}), repr(packages.obstacle({wanted})))") == f"{wanted} ''"
    assert system.call(f"packages.install({wanted}); print(packages.missing({wanted}))") == "[]"
    system.call("packages.erase(['sample-library', 'sample-other'])")
    assert system.samples() == ["sample-library", "sample-tool"]
    system.call("packages.erase(['sample-library', 'sample-tool'])")
    assert system.samples() == []


def test_every_lock_is_waited_for_until_a_deadline(system):
    for path in (system.root / each for each in LOCKS[system.kind]):
        path.parent.mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor() as pool, open(path, "w") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX)
            # dnf's own lock is the ID of a process that lives.
            if path.suffix == ".pid":
                (system.root / "proc/1").mkdir(parents=True)
                (system.root / "proc/1/stat").touch()
                path.write_text("1")
            said = system.call("packages.LOCK_SECONDS = 0; packages.install(['sample-other'])")
            assert "to let" in said and "lock" in said.partition("Last seen: ")[2], path
            waiting = pool.submit(system.call, "packages.install(['sample-other'])")
            while not ((system.root / "news").exists() or waiting.done()):
                time.sleep(0.1)
            assert not waiting.done(), waiting.result()
            path.unlink()
        assert waiting.result() == "" and system.samples() == ["sample-other"]
        system.call("packages.erase(['sample-other'])")


def test_a_source_that_fails_is_quoted_and_so_is_a_package_that_none_has(system):
    for call in ("packages.install", "packages.obstacle"):
        system.server.refuses = lambda path: False
        said = system.call(f"print({call}(['sample-absent']))")
        assert "sample-absent" in said and " says:\n" in said and "429" not in said.split()
        system.server.refuses = lambda path: True
        assert " 429 " in system.call(f"print({call}(['sample-other']))")


def test_a_source_that_fails_for_a_while_is_tried_again(system):
    # Until apt or dnf has given up, and been started again.
    asked = []

    def refuses(path):
        asked.append(path)
        return "sample-other" in path and sum(each.endswith(("/InRelease", "/repomd.xml")) for each in asked) < 2

    system.server.refuses = refuses
    assert system.call("packages.install(['sample-other'])") == ""
    assert system.samples() == ["sample-other"] and sum("sample-other" in path for path in asked) > 1
