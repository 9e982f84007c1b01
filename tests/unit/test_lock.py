"""The lock's file and the history on one host, and what a run makes of the servers' answers."""

import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils import layout
from ansible_collections.keelson.k8s.plugins.module_utils.decoder import decode
from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.module_utils.host import history, lock
from ansible_collections.keelson.k8s.plugins.module_utils.host.history import Run
from ansible_collections.keelson.k8s.plugins.module_utils.host.lock import FREE, HELD, LOST, REFUSED, Answer, Lock
from ansible_collections.keelson.k8s.plugins.module_utils.waiting import NotYet, wait_for
from ansible_collections.keelson.k8s.plugins.plugin_utils import lock as this_run
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings.declaration import declarations
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings.operations import LockSettings

NOON = 1_767_268_800


def claim(name):
    return Lock(Run(f"run-{name}", f"{name}@desk", "cluster.yml", "0.1.0"), lock.Process("desk", 1, "1"), 900)


A, B = claim("a"), claim("b")


@pytest.fixture
def blank(tmp_path, monkeypatch):
    """A host whose time is `now`."""
    host = SimpleNamespace(now=NOON, run=tmp_path / "run", state=tmp_path / "state")
    monkeypatch.setattr(layout, "RUNTIME", str(host.run))
    monkeypatch.setattr(layout, "CLUSTER_RECORD", str(host.state / "cluster.json"))
    monkeypatch.setattr(lock, "PATH", str(host.run / "hold.json"))
    monkeypatch.setattr(lock, "COPY", str(host.state / "hold.json"))
    monkeypatch.setattr(history, "PATH", str(host.state / "history.json"))
    monkeypatch.setattr(lock.time, "time", lambda: host.now)
    return host


@pytest.fixture
def host(blank):
    join(blank)
    return blank


def join(host):
    host.state.mkdir()
    (host.state / "cluster.json").touch()


def test_a_second_run_is_refused_until_the_lock_expires(host):
    assert lock.take(A).state == HELD
    host.now += 899
    answer = lock.take(B)
    assert (answer.state, answer.other.run.who, answer.other.expires) == (REFUSED, "a@desk", NOON + 900)
    assert decode(Answer, asdict(answer)) == answer
    host.now += 1
    assert lock.take(B).state == HELD
    assert [(run.id, run.finished) for run in history.load()] == [("run-a", False), ("run-b", False)]


def test_of_runs_that_come_together_one_gets_the_host(host):
    with ThreadPoolExecutor(8) as pool:
        states = [answer.state for answer in pool.map(lock.take, map(claim, range(8)))]
    assert sorted(states) == [HELD] + [REFUSED] * 7


def test_the_override_takes_only_the_run_that_it_names(host):
    lock.take(A)
    assert lock.take(B, ["run-c"]).state == REFUSED
    assert lock.take(B, ["run-a"]).state == HELD
    assert lock.renew(A).state == LOST
    lock.release(A)
    assert lock.look(B).state == HELD


def test_renewal_extends_even_an_expired_lock_and_keeps_the_start(host):
    lock.take(A)
    host.now += 2000
    assert lock.renew(A).state == HELD
    found = lock.look(B).other
    assert (found.run.started, found.expires) == (NOON, NOON + 2900)


def test_a_lock_is_lost_to_a_run_that_came_and_went_but_not_to_one_that_was_refused(host):
    lock.take(A)
    host.now += 900
    lock.take(B)
    lock.release(B, refused=True)
    assert lock.renew(A).state == HELD
    host.now += 900
    lock.take(B)
    lock.release(B)
    assert lock.renew(A).state == LOST


def test_a_members_lock_outlives_a_reboot(host):
    lock.take(A)
    shutil.rmtree(host.run)
    assert lock.take(B).state == REFUSED
    lock.release(A)
    assert lock.take(B).state == HELD


def test_a_blank_host_keeps_nothing_on_disk_and_a_cleaned_one_nothing_at_all(blank):
    assert lock.look(A).state == FREE and not blank.run.exists()
    lock.take(A)
    assert lock.take(B).state == REFUSED and not blank.state.exists()
    shutil.rmtree(blank.run)
    lock.release(A)
    assert not blank.run.exists() and not blank.state.exists()


def test_the_run_that_makes_the_cluster_is_the_first_in_its_history(blank):
    lock.take(A)
    join(blank)
    blank.now += 60
    lock.release(A)
    assert json.loads(Path(history.PATH).read_text()) == {
        "format": 1,
        "runs": [
            {"id": "run-a", "who": "a@desk", "playbook": "cluster.yml", "release": "0.1.0", "limit": "", "tags": ""}
            | {"skip_tags": "", "started": NOON, "ended": NOON + 60, "finished": True}
        ],
    }


def test_several_roles_are_one_run_which_a_later_refusal_does_not_strike(host):
    lock.take(A)
    host.now += 10
    lock.release(A)
    lock.take(A)
    assert [run.finished for run in history.load()] == [False]
    host.now += 10
    lock.release(A, refused=True)
    assert history.load() == [replace(A.run, started=NOON, ended=NOON + 10, finished=True)]


def test_the_history_is_bounded(host, monkeypatch):
    monkeypatch.setattr(history, "KEPT", 3)
    for number in range(5):
        history.note(claim(number).run)
    assert [run.id for run in history.load()] == ["run-2", "run-3", "run-4"]


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1}', '{"format": 1, "runs": [3]}', '{"format": 2}'])
def test_unreadable_files_keep_no_run_out_and_the_history_is_left_as_it_is(host, text):
    for path in (lock.COPY, history.PATH):
        Path(path).write_text(text)
    answer = lock.take(A)
    assert answer.state == HELD and history.PATH in answer.cautions[0]
    assert lock.release(A).cautions and Path(history.PATH).read_text() == text


def test_the_lock_of_a_newer_release_is_obeyed_until_it_expires(host):
    Path(lock.COPY).write_text(json.dumps({"format": 2, "expires": NOON + 1}))
    with pytest.raises(Failure, match="newer release"):
        lock.take(A)
    host.now += 1
    assert lock.take(A).state == HELD


def test_a_timer_waits_for_the_release_but_not_for_ever(host):
    told = []
    lock.await_free(told.append)
    assert not told
    lock.take(A)
    lock.await_free(told.append, 0)
    assert told[-1].startswith("Going on regardless") and "a@desk" in told[-1]
    told.clear()
    lock.await_free(lambda line: (told.append(line), lock.release(A)), 30)
    assert told == ["Waiting, because the cluster is locked by a@desk with cluster.yml, since 2026-01-01 12:00:00 UTC."]


def test_one_refusing_server_stops_a_run_and_one_answering_server_is_enough():
    this_run.stop_if_locked({"cp1": Answer(HELD)})
    other = replace(B, run=replace(B.run, started=NOON), expires=NOON + 900)
    this_run.stop_if_locked({"cp1": Answer(FREE, other)})
    answers = {"cp1": Answer(HELD), "cp2": Answer(REFUSED, other), "cp3": Answer(REFUSED, replace(other, expires=1))}
    with pytest.raises(Failure, match=r"cp2, cp3: .* b@desk with cluster.yml, since .*12:00:00.*12:15:00.*over=run-b"):
        this_run.stop_if_locked(answers)


def test_a_run_stops_when_it_has_lost_half_of_its_servers():
    lost = Answer(LOST, last=B.run)
    this_run.stop_if_lost({"cp1": Answer(HELD), "cp2": Answer(HELD), "cp3": lost})
    with pytest.raises(Failure, match="lost its lock on cp2 to b@desk"):
        this_run.stop_if_lost({"cp1": Answer(HELD), "cp2": lost})


def test_the_last_run_is_told_from_the_server_that_knows_most():
    begun = replace(B.run, started=NOON + 1, limit="w1")
    ended = replace(begun, started=NOON, ended=NOON + 42, finished=True)
    answers = {"cp1": Answer(HELD), "cp2": Answer(HELD, last=A.run), "cp3": Answer(HELD, last=begun)}
    assert this_run.in_words({"cp1": answers["cp1"]}) == []
    assert this_run.in_words(answers)[0].endswith("not finished.")
    assert this_run.in_words({**answers, "cp4": Answer(HELD, last=ended)}) == [
        "Last run: cluster.yml --limit w1, by b@desk with release 0.1.0, 2026-01-01 12:00:00 UTC, took 42 s."
    ]


def test_only_a_process_of_this_controller_is_known_to_be_dead():
    with subprocess.Popen([sys.executable, "-c", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE) as child:
        living = this_run.process(child.pid)
        assert not this_run.is_dead(living)
        assert this_run.is_dead(replace(living, start="1"))
        child.kill()
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        assert this_run.is_dead(living)
    assert this_run.is_dead(living)
    assert not this_run.is_dead(replace(living, controller="another"))


def test_the_held_servers_are_due_after_a_third_of_the_time(blank, tmp_path, monkeypatch):
    monkeypatch.setattr(this_run.constants, "DEFAULT_LOCAL_TMP", str(tmp_path))
    for name, state in {"cp1": HELD, "cp2": HELD, "cp3": REFUSED}.items():
        this_run.remember(name, Answer(state), 900)
    assert this_run.held(False) == ["cp1", "cp2"]
    blank.now += 299
    assert this_run.held(True) == []
    blank.now += 1
    assert this_run.held(True) == ["cp1", "cp2"]


def test_the_release_of_an_installed_collection(tmp_path):
    (tmp_path / "MANIFEST.json").write_text('{"collection_info": {"version": "1.2.3"}}')
    assert this_run.release(tmp_path) == "1.2.3"


@pytest.mark.parametrize(
    ("name", "value"), [("kube_hold_timeout", 0), ("kube_hold_timeout", "2d"), ("kube_hold_take_over", True)]
)
def test_bad_settings(name, value):
    with pytest.raises(ValueError, match="Give"):
        declarations(LockSettings)[name].kind.parse(value)


def test_a_long_step_keeps_its_runs_lock_alive_but_not_that_of_a_run_which_took_over(blank):
    brief, other = replace(A, seconds=1), replace(B, seconds=1)

    def renewed():
        if not lock.current():
            raise NotYet("it has expired")

    lock.take(brief)
    with lock.kept_alive():
        blank.now += 100
        wait_for("the lock to be renewed", renewed, 60, 0.05)
        assert lock.take(other).state == REFUSED
        lock.take(other, [A.run.id])
        blank.now += 100
        time.sleep(0.4)
    assert not lock.current()
