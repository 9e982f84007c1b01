"""What `render` writes, and what it leaves alone."""

import pytest
import yaml

from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.plugin_utils.operations import render
from ansible_collections.keelson.k8s.plugins.plugin_utils.problems import Problems
from tests.unit.fleet import Fleet

SECRET = "correct-horse-battery"


def texts(**settings):
    return render.of_hosts(Fleet("cp1", "w1").plan(**settings).plan.cluster, Problems())


def stored(directory, wanted, unread=(), check=False):
    return [change["after_header"] for change in render.store(directory, wanted, unread, check)]


def test_it_shows_what_the_plan_would_put_in_place():
    found, plan = texts(), Fleet("cp1", "w1").plan()
    assert found["hosts/w1/etc/systemd/system/kubelet.service"] == plan.text("w1", "kubelet.service")
    assert "hosts/w1/etc/systemd/system/etcd.service" not in found
    assert yaml.safe_load(found["hosts/cp1/parts.yml"])["etcd"]["service"] == "etcd.service"


def test_nothing_in_it_is_random_even_before_the_cluster_is_born():
    assert texts() == texts()


def test_it_holds_no_secret():
    found = texts(
        containerd_extra_config={"plugins": {"registry": {"auth": {"password": SECRET}}}},
        etcd_backup_store="far:backups",
        etcd_backup_rclone_config=f"[far]\ntype = s3\nsecret_access_key = {SECRET}\n",
        etcd_backup_allow_unencrypted=True,
    )
    assert [name for name, text in found.items() if SECRET in text] == []
    assert found["hosts/w1/etc/containerd/config.toml"] == render.HIDDEN


def test_a_later_run_removes_what_is_no_longer_wanted_and_nothing_else(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    wanted = {"hosts/a/etc/x": "1", "hosts/b/etc/x": "2", "hosts/c/etc/x": "3", "manifests/m.yml": "4"}
    assert stored(tmp_path, wanted) == [render.MARK, *wanted]
    assert stored(tmp_path, wanted) == []
    for check in (True, False):
        changed = stored(tmp_path, {"hosts/a/etc/x": "one"}, unread=["c"], check=check)
        assert changed == ["hosts/a/etc/x", "hosts/b/etc/x", "manifests/m.yml"]
    assert sorted(path.name for path in (tmp_path / "hosts").iterdir()) == ["a", "c"]
    assert (tmp_path / "hosts/a/etc/x").read_text() == "one"
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_it_refuses_to_replace_an_operators_own_directory(tmp_path):
    (tmp_path / "manifests").mkdir()
    (tmp_path / "manifests/shop.yml").write_text("mine")
    with pytest.raises(Failure, match="render did not make"):
        stored(tmp_path, {"manifests/m.yml": ""})
    assert (tmp_path / "manifests/shop.yml").read_text() == "mine"
