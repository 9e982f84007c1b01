import configparser
import os
import subprocess

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.plugin_utils.components.backup import check
from ansible_collections.keelson.k8s.plugins.plugin_utils.operations import etcd as etcd_operations
from ansible_collections.keelson.k8s.plugins.plugin_utils.problems import Problems
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings import backup, schedule
from tests.unit.fleet import Fleet, running

HOUR, DAY = 3600, 86400
# The example in age's README.
RECIPIENT = "age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p"
GAPS = {
    " Daily\r\n": DAY,
    "hourly": HOUR,
    "weekly": 7 * DAY,
    "monthly": 28 * DAY,
    "2:30": DAY,
    "0/6:00": 6 * HOUR,
    "0/7:00": 3 * HOUR,
    "*:0/15": 900,
    "*-*-* 01,22:00:30 UTC": 3 * HOUR,
    "Mon..Fri  22:00": DAY,
    "monday,THU 9..17/4:00": 4 * HOUR,
    "Sat *-*-1..7 04:00": 28 * DAY,
}


@pytest.mark.parametrize(("written", "gap"), GAPS.items())
def test_a_schedule_that_we_take_is_one_that_systemd_takes(written, gap):
    calendar = schedule.calendar.parse(written)
    assert schedule.shortest_gap(calendar) == gap
    subprocess.run(["systemd-analyze", "calendar", calendar], check=True, capture_output=True)


@pytest.mark.parametrize(
    "written",
    ["0 2 * * *", "24:00", "*/6:00", "0/0:00", "Fri..Mon 1:00", "*-02-30 1:00", "1:00 Mars", "daily\nUnit=x", 750],
)
def test_a_bad_schedule_is_refused(written):
    with pytest.raises(ValueError, match=r"^Give "):
        schedule.calendar.parse(written)


@pytest.mark.parametrize("written", ["never", "Off", False])
def test_the_schedule_can_be_switched_off(written):
    assert schedule.calendar.parse(written) == schedule.NEVER


def test_a_recipient_must_be_a_whole_public_key():
    assert backup.recipient.parse(f"{RECIPIENT.upper()}\r\n") == RECIPIENT
    for wrong in (RECIPIENT[:-1], RECIPIENT.replace("ql3z", "ql3x"), "AGE-SECRET-KEY-1QQQ"):
        with pytest.raises(ValueError, match="public keys"):
            backup.recipient.parse(wrong)


def test_a_store_is_a_remote_or_a_directory():
    assert backup.store.parse("s3:bucket/a b") == "s3:bucket/a b"
    assert backup.store.parse("./a:b") == os.path.abspath("a:b")
    for wrong in ("s3://bucket", ":s3,secret_access_key=x:bucket"):
        with pytest.raises(ValueError, match="NAME:PATH"):
            backup.store.parse(wrong)


def test_rclone_is_configured_alike_by_mapping_text_and_file(tmp_path):
    saved = "\ufeff[s3]\r\nenv_auth = true\r\ntype = s3"
    (tmp_path / "rclone.conf").write_bytes(saved.encode())
    forms = ({"s3": {"type": "s3", "env_auth": True}}, saved, {"src": str(tmp_path / "rclone.conf")})
    (written,) = {backup.rclone_config.parse(form) for form in forms}
    parser = configparser.ConfigParser()
    parser.read_string(written)
    assert dict(parser["s3"]) == {"type": "s3", "env_auth": "true"}
    with pytest.raises(ValueError, match="one line"):
        backup.rclone_config.parse({"s3": {"type": "s3\n[other]"}})


def test_a_remote_store_needs_its_remote_and_encryption():
    def errors(**settings):
        problems = Problems()
        check(backup.BackupSettings(etcd_backup_store="s3:bucket", **settings), problems)
        return problems.errors

    undefined, unencrypted = errors(etcd_backup_rclone_config="[other]\n")
    assert "defines no remote s3" in undefined and "etcd_backup_recipients" in unencrypted
    assert not errors(etcd_backup_rclone_config="[s3]\n", etcd_backup_allow_unencrypted=True)
    assert not errors(etcd_backup_rclone_config="[s3]\n", etcd_backup_recipients=[RECIPIENT])


def test_bad_settings_and_arguments_are_refused(tmp_path):
    fleet = running()
    error = "".join(fleet.refusals(etcd_backup_store="s3:bucket", etcd_backup_schedule="0 2 * * *"))
    assert all(f"etcd_backup_{name}" in error for name in ("schedule", "recipients", "rclone_config"))
    (tmp_path / "backup").touch()
    cluster = fleet.cluster(Problems(), etcd_backup_store=str(tmp_path / "backup"))
    with pytest.raises(Failure, match="no directory that you can write to"):
        etcd_operations.Planner("etcd_backup", cluster, "", fleet.seen, Problems()).backup()
    with pytest.raises(Failure, match="Name one of cp1, cp2, cp3"):
        etcd_operations.Planner("etcd_backup", cluster, "w1", fleet.seen, Problems())


def test_a_store_is_tried_on_one_host_when_it_is_new_and_never_again():
    remote = {"etcd_backup_rclone_config": "[s3]\ntype = s3\n", "etcd_backup_allow_unencrypted": True}
    fleet = Fleet(etcd_backup_store="s3:a", **remote)

    def tried(**arguments):
        return list(fleet.plan(**arguments).steps.get("store_trial", ()))

    assert tried() == ["cp1"]
    fleet.converge()
    assert tried() == tried(etcd_backup_keep=3) == tried(etcd_backup_store="./backup") == []
    assert tried(etcd_backup_store="s3:b") == tried(etcd_backup_rclone_config="[s3]\ntype = b2\n") == ["cp1"]
    assert not list(fleet.add("cp4").plan().steps.get("store_trial", ()))
