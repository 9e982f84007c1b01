"""Judging the hosts' readings."""

import time
from dataclasses import replace

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.status import evaluation, formats
from ansible_collections.keelson.k8s.plugins.module_utils.status.reading import Reading
from tests.authorities import Issued

NOW, DAY = time.time(), 86400
MEMBER = {"member_id": "1", "leader": "1", "is_learner": False, "db_size": 10, "errors": []}
LISTED = {"id": "1", "name": "cp1", "is_learner": False, "client_urls": ["url"]}
SERVICE = {"running": True, "healthy": True, "stale": False, "crashing": False, "version": "1.34.3"}
SOUND = Reading(
    time=NOW,
    record={"id": "a", "name": "lab", "versions": {}},
    node_name="cp1",
    services={"kube-apiserver.service": SERVICE},
    timers={"keelson-renew.timer": {"running": True, "failed": False}},
    certificates={"/pki/ca.crt": [Issued("CN=ca").pem]},
    etcd={"quota": 100, "urls": {"cp1": "url"}, "members": {"cp1": MEMBER}, "listed": [LISTED]},
    backups={"newest": NOW - DAY, "drilled": None, "due": NOW + DAY, "offsite": NOW - DAY, "offsite_due": 2 * DAY},
    nodes={"cp1": {"ready": "True", "cordon": ""}},
    addons={"kube-system/coredns": [2, 2]},
)


def member(**fields):
    return {"etcd": {**SOUND.etcd, "members": {"cp1": {**MEMBER, **fields}}}}


def test_a_sound_cluster_of_any_size_fits_one_screen():
    names = {f"host{number}": "cp1" for number in range(500)}
    report = evaluation.report(dict.fromkeys(names, SOUND), names)
    assert not report["attention"] and len(formats.lines(report)) < 24


@pytest.mark.parametrize(
    ("fields", "sentence"),
    [
        ({"services": {"kubelet.service": {**SERVICE, "stale": True}}}, "to be restarted by cluster.yml: kubelet"),
        ({"timers": {"a.timer": {"running": True, "failed": True}}}, "failed in its last run: a.timer"),
        ({"certificates": {"/pki/ca.crt": [Issued("CN=ca", days=(-3400, 250)).pem]}}, "near its end, so run rotate_ca"),
        ({"certificates": {"/pki/a.crt": []}}, "missing or unreadable"),
        ({"backups": {**SOUND.backups, "newest": None, "due": NOW - 1}}, "There is no backup"),
        ({"backups": {**SOUND.backups, "newest": None, "offsite": None}}, "The first backup is still to come"),
        ({"backups": {**SOUND.backups, "offsite": None}}, "Backups exist only on the hosts"),
        ({"backups": {**SOUND.backups, "offsite": NOW - 3 * DAY}}, "The last backup off the hosts is 3 days old"),
        ({"lost_records": ["parts/etcd.json"]}, "missing or damaged, so run cluster.yml: parts/etcd.json"),
        ({"record": None, "lost_records": ["cluster.json"]}, "missing or damaged, so run cluster.yml: cluster.json"),
        ({"free_bytes": 5 << 20}, "etcd's disk is full, with 5 MiB left"),
        ({"addons": {"kube-system/coredns": [1, 2]}}, "has 1 of 2 pods"),
        ({"nodes": {"cp1": {"ready": "Unknown", "cordon": ""}}}, "cp1 is not Ready"),
        ({"nodes": {}}, "cp1 has no Node"),
        ({"nodes": None, "addons": None}, "No API server"),
        ({"doubled": ["etcd"]}, "Run rotate_ca"),
        ({"unfinished": ["a restore"]}, "a restore is not finished"),
        (member(db_size=90), "90% of its quota"),
        (member(errors=["memberID:1 alarm:NOSPACE"]), "the alarm NOSPACE"),
        (member(leader=""), "no quorum"),
    ],
)
def test_each_trouble_is_named_once(fields, sentence):
    report = evaluation.report({"cp1": replace(SOUND, **fields)}, {"cp1": "cp1"})
    assert len(report["attention"]) == 1 and sentence in formats.lines(report)[-1]


def test_no_copy_off_the_hosts_is_missed_if_none_is_wanted_or_another_host_knows_of_one():
    alone = replace(SOUND, backups={**SOUND.backups, "offsite": None})
    assert not evaluation.report({"cp1": alone}, {"cp1": "cp1"}, wants_offsite=False)["attention"]
    assert not evaluation.report({"cp1": replace(alone, backups={**alone.backups, "offsite_due": 0})})["attention"]
    assert not evaluation.report({"cp1": alone, "cp2": SOUND}, {"cp1": "cp1", "cp2": "cp1"})["attention"]


def test_there_is_a_report_when_no_host_answers_or_all_are_blank():
    assert (
        formats.lines(evaluation.report({"cp1": "timed out"}, {"cp1": "cp1"}))[-1]
        == "- cp1 could not be read: timed out"
    )
    assert "cp1 is not in the cluster" in formats.lines(evaluation.report({"cp1": Reading(NOW)}, {"cp1": "cp1"}))[-1]
