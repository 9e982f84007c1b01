"""Scratch servers end with the block that started them."""

import signal
import subprocess
import sys

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.module_utils.etcd import scratch


@pytest.fixture(params=[signal.SIGTERM, signal.SIGINT])
def stop_signal(request):
    before = signal.signal(request.param, lambda number, _: sys.exit(128 + number))
    yield request.param
    signal.signal(request.param, before)


def test_a_stop_that_comes_while_the_server_starts_ends_the_server(stop_signal, monkeypatch):
    start, started = subprocess.Popen, []

    def start_and_be_stopped(*args, **options):
        started.append(start(*args, **options))
        signal.raise_signal(stop_signal)
        return started[0]

    monkeypatch.setattr(subprocess, "Popen", start_and_be_stopped)
    with pytest.raises(SystemExit), scratch.running(["sleep", "30"]):
        pytest.fail("The stop was lost.")
    assert started[0].returncode == -signal.SIGKILL


def test_a_server_that_cannot_start_is_named_and_stops_are_heard_again(stop_signal, tmp_path):
    with pytest.raises(Failure, match=r"Cannot run .*/absent"), scratch.running([str(tmp_path / "absent")]):
        pass
    with pytest.raises(SystemExit):
        signal.raise_signal(stop_signal)
