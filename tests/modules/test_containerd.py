"""containerd's configuration, as the real program reads it."""

import base64
import subprocess
import tomllib

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.host import observer
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings.kubespray import containerd as names
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings.kubespray import facts
from lab import debian, golang, releases
from tests.unit.fleet import Fleet

RUNTIME, IMAGES = (f"io.containerd.cri.v1.{name}" for name in ("runtime", "images"))
PROGRAMS = {"packaged": lambda: debian.testing() / "usr/bin/containerd", "default": golang.CONTAINERD.path}


@pytest.fixture(params=PROGRAMS)
def dump(request, tmp_path):
    """What containerd makes of a node's files, which lie in a directory of the test's."""
    program = PROGRAMS[request.param]()

    def read(**settings):
        outcome = Fleet("cp1").plan(containerd_version=releases.version_of(program), **settings)
        for file in outcome.part("cp1", "containerd").files:
            if (name := file.path.removeprefix("/etc/containerd/")).count("/") == 0:
                text = base64.b64decode(file.data).decode()
                (tmp_path / name).write_text(text.replace("/etc/containerd/", f"{tmp_path}/"))
        argv = [program, f"--config={tmp_path}/config.toml", "config", "dump"]
        done = subprocess.run(argv, capture_output=True, text=True, timeout=60)
        assert not done.returncode and "unknown key" not in done.stderr.lower(), done.stderr
        return tomllib.loads(done.stdout)

    return read


@pytest.mark.parametrize("version", [3, None])
def test_a_drop_in_of_version_3_or_of_containerds_own_adds_to_our_configuration(dump, tmp_path, version):
    before = dump()
    version = version or before["version"]
    (tmp_path / "conf.d").mkdir()
    (tmp_path / "conf.d/99-gpu.toml").write_text(
        f'version = {version}\n[plugins."{RUNTIME}".containerd.runtimes.gpu]\nruntime_type = "io.containerd.runc.v2"\n'
    )
    after = dump()["plugins"]
    assert after[RUNTIME]["containerd"]["runtimes"].pop("gpu")["runtime_type"] == "io.containerd.runc.v2"
    assert after[RUNTIME]["containerd"]["runtimes"]["runc"]["options"]["SystemdCgroup"]
    assert [after[name] for name in (RUNTIME, IMAGES)] == [before["plugins"][name] for name in (RUNTIME, IMAGES)]


def test_a_drop_in_that_names_a_version_left_behind_is_named(tmp_path):
    options = 'BinaryName = "/opt/keelson/runc/1.4.3/runc"\n# Once /opt/keelson/runc/1.2.0/runc\n'
    (tmp_path / "99-gpu.toml").write_text(options)
    fleet = Fleet("cp1").finds("cp1", drop_in_versions=observer.versions_named(f"{tmp_path}/*.toml"))
    assert not fleet.plan(runc_version="1.4.3").warnings
    assert "99-gpu.toml holds containerd to /opt/keelson/runc/1.4.3," in fleet.plan(runc_version="1.5.0").warnings


def test_tables_that_version_4_has_moved_keep_their_effect(dump):
    given = {"metrics": {"address": "127.0.0.1:1338"}, "grpc": {"max_recv_message_size": 1}, "debug": {"level": "warn"}}
    config = dump(containerd_extra_config=given)
    moved = {name: config["plugins"].get(f"io.containerd.server.v1.{name}") for name in ("metrics", "grpc")}
    for name, table in given.items():
        assert table.items() <= (moved.get(name) or config[name]).items()


@pytest.mark.parametrize("dump", ["default"], indirect=True)
def test_the_older_table_of_cri_keeps_its_effect(dump):
    older = {"plugins": {"io.containerd.grpc.v1.cri": {"max_concurrent_downloads": 7}}}
    assert dump(containerd_extra_config=older)["plugins"][IMAGES]["max_concurrent_downloads"] == 7


def test_kubesprays_names_reach_containerd(dump):
    gpu = {"name": "gpu", "type": "io.containerd.runc.v2", "engine": "", "base_runtime_spec": "cri-base.json"}
    config = dump(
        containerd_additional_runtimes=[{**gpu, "options": {"BinaryName": "/usr/bin/gpu", "NoPivotRoot": "true"}}],
        containerd_default_runtime="gpu",
        containerd_snapshotter="native",
        containerd_max_container_log_line_size="-1",
        containerd_enable_unprivileged_ports="no",
        containerd_image_pull_progress_timeout="10m",
        containerd_extra_runtime_args={"device_ownership_from_security_context": True},
        containerd_extra_args='[timeouts]\n"io.containerd.timeout.shim.load" = "9s"',
        containerd_debug_level="Debug",
        nri_enabled=False,
    )
    runtime, images = (config["plugins"][name] for name in (RUNTIME, IMAGES))
    options = {"BinaryName": "/usr/bin/gpu", "NoPivotRoot": True, "SystemdCgroup": True}
    assert runtime["containerd"]["runtimes"][runtime["containerd"]["default_runtime_name"]]["options"] == options
    assert (runtime["max_container_log_line_size"], runtime["enable_unprivileged_ports"]) == (-1, False)
    assert runtime["device_ownership_from_security_context"]
    assert config["plugins"]["io.containerd.nri.v1.nri"]["disable"]
    assert (images["snapshotter"], images["image_pull_progress_timeout"]) == ("native", "10m")
    assert (config["timeouts"]["io.containerd.timeout.shim.load"], config["debug"]["level"]) == ("9s", "debug")


def test_containerd_knows_the_key_of_every_name(dump):
    assert dump(**{name: facts.default(name) for name in names.NAMES if name in facts.names()})["plugins"][RUNTIME]


def test_older_lists_of_registries_become_mirrors():
    given = {"containerd_insecure_registries": {"a.test:5000": "http://a.test:5000"}}
    outcome = Fleet("cp1").plan(**given, containerd_registries={"docker.io": ["https://b.test", "https://c.test"]})
    insecure, hub = (tomllib.loads(outcome.text("cp1", f"{each}/hosts.toml")) for each in ("a.test:5000", "docker.io"))
    assert insecure["host"] == {"http://a.test:5000": {"skip_verify": True}}
    assert list(hub["host"]) == ["https://b.test", "https://c.test"]


@pytest.mark.parametrize(
    ("name", "value", "remedy"),
    [
        ("gvisor_enabled", True, "containerd_additional_runtimes"),
        ("containerd_additional_runtimes", [{"name": "a"}], "Give type"),
        ("containerd_additional_runtimes", [{"name": "a", "type": "b", "base_runtime_spec": "c.json"}], "its path"),
        ("containerd_extra_args", "[hunter2", "not TOML"),
        ("containerd_extra_args", '[plugins."io.containerd.grpc.v1.cri".registry]\na = "hunter2"', "registry_auth"),
    ],
)
def test_what_containerd_cannot_be_given_is_refused(name, value, remedy):
    said = Fleet("cp1").refusal(**{name: value})
    assert name in said and remedy in said and "hunter2" not in said
