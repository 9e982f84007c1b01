"""How the survey reads what another installer has left: command lines, mounts, files, pods and configurations."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.adoption import admission, archive, carried_files
from ansible_collections.keelson.k8s.plugins.module_utils.adoption.findings import Findings
from ansible_collections.keelson.k8s.plugins.module_utils.host import processes
from ansible_collections.keelson.k8s.plugins.plugin_utils.adoption import for_later

RUNTIME, IMAGES = "io.containerd.cri.v1.runtime", "io.containerd.cri.v1.images"


def test_flags_are_read_in_each_way_that_they_are_written():
    words = ["--a=1", "--a=x=y", "-v", "2", "--on", "--node_ip", "192.0.2.1", "--empty=", "--last"]
    assert processes.parse_flags(words) == {
        "a": ["1", "x=y"],
        "v": ["2"],
        "on": ["true"],
        "node-ip": ["192.0.2.1"],
        "empty": [""],
        "last": ["true"],
    }


@pytest.mark.parametrize(
    ("inside", "outside"),
    [("/etc/policies/a.yaml", "/srv/policies/a.yaml"), ("/var/lib/etcd", "/data/etcd"), ("/etc/policies-b", "")],
)
def test_a_path_in_a_container_leads_to_the_hosts(inside, outside):
    ours = "1 0 8:1 / / rw\n2 1 8:2 / /data rw\n3 1 0:50 / /run/containerd/task/rootfs rw"
    theirs = "4 0 0:50 / / rw\n5 4 8:1 /srv/policies /etc/policies ro\n6 4 8:2 /etcd /var/lib/etcd rw"
    assert processes.host_path(inside, theirs, ours) == outside


@dataclass
class Rooted:
    root: Path

    def inside(self, path):
        return Path(f"{self.root}{path}")

    def on_host(self, path):
        return path


def test_a_file_brings_along_those_that_it_names_and_only_known_kinds_are_shown(tmp_path):
    texts = {
        "a/config.yaml": "kind: AdmissionConfiguration\nplugins:\n- path: ../b/config.yaml\n- path: /healthz\n",
        "b/config.yaml": 'certificate-authority: "/b/ca.pem"\nkubeconfig: /etc/kubernetes/scheduler.conf\n',
        "b/ca.pem": "-----BEGIN CERTIFICATE-----\n",
        "etc/kubernetes/scheduler.conf": "ours",
        "b/tokens.csv": "abc,robot,robot\n",
    }
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    cargo = carried_files.Cargo()
    assert cargo.take(Rooted(tmp_path), "/a/config.yaml") == "/etc/kubernetes/extra/config.yaml"
    cargo.take(Rooted(tmp_path), "/b/tokens.csv")
    assert b"path: /etc/kubernetes/extra/1-config.yaml\n- path: /healthz" in cargo.contents["config.yaml"]
    assert (
        b'"/etc/kubernetes/extra/ca.pem"\nkubeconfig: /etc/kubernetes/scheduler.conf' in cargo.contents["1-config.yaml"]
    )
    shown = {name: file.text is not None for name, file in cargo.described().items()}
    assert shown == {"config.yaml": True, "ca.pem": True, "1-config.yaml": False, "tokens.csv": False}
    assert not carried_files.is_open(b"-----BEGIN CERTIFICATE-----\n-----BEGIN EC PRIVATE KEY-----")


def term(operator, *values):
    terms = [{"matchExpressions": [{"key": "size", "operator": operator, "values": list(values)}]}]
    return {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
    }


@pytest.mark.parametrize(
    ("spec", "fits"),
    [
        ({"nodeSelector": {"size": "4"}}, True),
        ({"nodeSelector": {"disk": "fast"}}, False),
        *((term(*each), True) for each in (("In", "4"), ("NotIn", "5"), ("Exists",), ("Gt", "3"), ("Lt", "5"))),
        *((term(*each), False) for each in (("In", "5"), ("NotIn", "4"), ("DoesNotExist",), ("Gt", "4"), ("Lt", "4"))),
        ({"containers": [{"resources": {"requests": {"cpu": "100m"}}}] * 20}, True),
        ({"containers": [{"resources": {"requests": {"cpu": "100m"}}}] * 21}, False),
        ({"initContainers": [{"resources": {"requests": {"memory": "2e9"}}}]}, False),
    ],
)
def test_a_pod_that_a_restarted_kubelet_would_end_is_found(spec, fits):
    room = {"cpu": "2", "memory": "1Gi", "pods": "1"}
    node = {"metadata": {"name": "w1", "labels": {"size": "4"}}, "status": {"allocatable": room}}
    pod = {"metadata": {"namespace": "a", "name": "b"}, "spec": {"containers": [{}], **spec}}
    assert (not list(admission.misfits(node, [pod]))) == fits
    assert "more pods" in list(admission.misfits(node, [pod, pod]))[-1]


def test_the_archive_brings_back_each_path_as_it_was_first_found(tmp_path, monkeypatch):
    monkeypatch.setattr(archive.layout, "ADOPTION", str(tmp_path / "adoption"))
    monkeypatch.setattr(archive, "INDEX", str(tmp_path / "adoption/index.json"))
    monkeypatch.setattr(archive, "COPIES", str(tmp_path / "adoption/files"))
    old, link, folder = tmp_path / "old", tmp_path / "link", tmp_path / "folder"
    old.write_text("theirs")
    old.chmod(0o640)
    link.symlink_to("nowhere")
    (tmp_path / "ssl").mkdir()
    (tmp_path / "pki").symlink_to(tmp_path / "ssl")
    (key := tmp_path / "pki/key").write_text("theirs")
    paths = list(map(str, (old, link, folder, folder / "new", key.parent, key)))
    archive.Archive(Findings()).keep({"node": paths})
    link.unlink()
    folder.mkdir()
    for path in (old, link, folder / "new", key):
        path.write_text("ours")
    old.chmod(0o600)
    archive.required().keep({"node": paths})
    archive.required().put_back(paths)
    assert (old.read_text(), old.stat().st_mode & 0o777, str(link.readlink())) == ("theirs", 0o640, "nowhere")
    assert not folder.exists() and key.read_text() == "theirs" and key.parent.is_symlink()


def test_containerds_older_configuration_is_translated():
    usual = 'version = 2\n[plugins."io.containerd.grpc.v1.cri"]\nenable_cdi = false\nsandbox_image = "x"\n'
    own = """
        version = 2
        root = "/data"
        [plugins."io.containerd.grpc.v1.cri"]
        enable_cdi = true
        sandbox_image = "registry.shop.test/pause:3.10"
        stream_server_port = "1"
        cni.bin_dir = "/usr/lib/cni"
        containerd.snapshotter = "zfs"
        containerd.runtimes.runc.options.SystemdCgroup = true
        [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.nvidia]
        runtime_type = "io.containerd.runc.v2"
        runtime_root = ""
        base_runtime_spec = "/a"
    """
    carried, lost = for_later.of_containerd(Findings(containerd=[own, usual]))
    assert for_later.nested(carried) == {
        "root": "/data",
        "plugins": {
            RUNTIME: {
                "enable_cdi": True,
                "containerd": {"runtimes": {"nvidia": {"runtime_type": "io.containerd.runc.v2"}}},
            },
            IMAGES: {"pinned_images": {"sandbox": "registry.shop.test/pause:3.10"}, "snapshotter": "zfs"},
            "io.containerd.grpc.v1.cri": {"stream_server_port": "1"},
        },
    }
    assert [key.rpartition(".")[2] for key in lost] == ["bin_dir", "base_runtime_spec"]


def test_a_corefile_becomes_settings_and_the_rest_is_named():
    corefile = """
        .:53 {
            errors  # a remark
            rewrite name a.test b.test
            hosts {
                192.0.2.1 c.test
                fallthrough
            }
            forward . 192.0.2.53 {
                prefer_udp
            }
            import custom/*.override
        }
        corp.test:53 {
            cache 30
            log
            forward . 192.0.2.54:5353
        }
    """
    assert for_later.of_corefile(corefile) == (
        {
            "coredns_extra_config": [
                "rewrite name a.test b.test",
                "hosts {",
                "    192.0.2.1 c.test",
                "    fallthrough",
                "}",
            ],
            "upstream_dns_servers": ["192.0.2.53"],
            "coredns_stub_zones": {"corp.test": ["192.0.2.54:5353"]},
        },
        [".:53: import custom/*.override", "corp.test:53: log"],
    )
