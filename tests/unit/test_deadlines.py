"""Deadlines that count from the last progress, and image pulls as such progress."""

import math
import sys
import time
from types import SimpleNamespace

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils import commands, waiting
from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.module_utils.kube import pulls
from tests.unit.fleet import running

BEGIN = 1_767_268_800
PULLING, PULLED = 'Pulling image "a:1"', 'Successfully pulled image "a:1" in 1s'
BACK_OFF, BUSY = 'Back-off pulling image "a:1"', 'Failed to pull image "a:1": 429 Too Many Requests'
STALL = 'Failed to pull image "a:1": rpc error: code = Canceled desc = failed to copy: context canceled'


def again(period, *events):
    return [(start + second, message) for start in range(0, 30_000, period) for second, message in events]


def waited(monkeypatch, events, awaited=True, ready="True"):
    """The seconds after which a wait of 300 s gives up. `events` has the second and the message of each."""
    clock = SimpleNamespace(now=0)
    fake = SimpleNamespace(monotonic=lambda: clock.now, time=lambda: BEGIN + clock.now)
    fake.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    for module in (waiting, pulls):
        monkeypatch.setattr(module, "time", fake)

    def items(path):
        if "/nodes" in path:
            return [{"metadata": {"name": "w1"}, "status": {"conditions": [{"type": "Ready", "status": ready}]}}]
        if "/pods" in path:
            return [{"metadata": {"namespace": "shop", "uid": "1"}, "spec": {"nodeName": "w1"}}]
        # As the kubelet counts them, and as the API forgets them.
        past = [(second, message) for second, message in events if second <= clock.now]
        return [
            {
                "metadata": {"name": message},
                "involvedObject": {"uid": "1"},
                "message": message,
                "count": sum(each == message for _, each in past),
                "lastTimestamp": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(BEGIN + second)),
            }
            for message, second in {message: second for second, message in past}.items()
            if second > clock.now - 3600
        ]

    def probe():
        raise waiting.NotYet("no pod")

    idle = pulls.Pulls(items, lambda: [pulls.pods_in("shop")] * awaited).idle
    with pytest.raises(Failure, match=r"Waited \d+ s for a pod. Last seen: no pod"):
        waiting.wait_for("a pod", probe, 300, 10, idle)
    return clock.now


@pytest.mark.parametrize(
    ("events", "seconds"),
    [
        pytest.param([], 300, id="no pull"),
        pytest.param([(-900, PULLING), (-800, PULLED)], 300, id="an earlier pull"),
        pytest.param([(0, PULLING), (290, PULLED)], 590, id="one that ends just in time"),
        pytest.param([(0, PULLING), (5000, PULLED)], 5300, id="one that outlasts its event"),
        pytest.param([(0, PULLING), (0, BUSY), (20, PULLING), (1000, PULLED)], 1300, id="after 429"),
        pytest.param([(0, PULLING), (590, BUSY), (610, PULLING), (1000, PULLED)], 1300, id="broken off"),
        pytest.param([(0, PULLING), (310, STALL), (320, PULLING), (1000, PULLED)], 1300, id="one stall"),
        pytest.param(again(100, (0, PULLING), (0, BUSY), (9, BACK_OFF)), 300, id="always refused"),
        pytest.param(again(320, (0, PULLING), (310, STALL)), 900, id="always stalls"),
        pytest.param(again(100, (-10, PULLING), (30, BUSY)), 2400, id="always under way when looked at"),
        pytest.param(again(100, (0, PULLING), (10, PULLED)), 510, id="a crashing pod that always pulls"),
        pytest.param([(0, PULLING)], 6 * 3600, id="one that containerd overlooks"),
    ],
)
def test_a_wait_lasts_while_an_image_is_on_its_way_and_still_ends(monkeypatch, events, seconds):
    assert waited(monkeypatch, events) == seconds


@pytest.mark.parametrize(("ready", "seconds"), [("True", 300), ("False", 1300), ("Unknown", 300)])
def test_the_pull_of_another_pod_counts_only_while_its_node_lacks_the_network(monkeypatch, ready, seconds):
    assert waited(monkeypatch, [(0, PULLING), (1000, PULLED)], awaited=False, ready=ready) == seconds


def test_a_program_runs_on_while_it_makes_progress_and_is_then_asked_to_end(tmp_path):
    begun, ended, looks = tmp_path / "begun", tmp_path / "ended", []
    script = f"import signal; signal.signal(15, lambda *_: open({str(ended)!r}, 'w')); open({str(begun)!r}, 'w'); "

    def idle():
        looks.append(begun.exists())
        return 0 if sum(looks) < 3 else math.inf

    with pytest.raises(Failure, match="did not finish within"):
        commands.run([sys.executable, "-c", f"{script} signal.pause()"], timeout=0.05, idle=idle)
    assert sum(looks) == 3 and ended.exists()
    assert commands.writing_to(tmp_path)() < 3600 < commands.writing_to(tmp_path / "none")()


def test_join_tokens_are_issued_again_only_after_restarts_that_may_outlast_them():
    fleet = running("cp1", "w1").add("w2")
    assert "tokens" not in fleet.plan().steps["approve"]["cp1"]
    assert "tokens" in fleet.plan(kubelet_max_pods=50).steps["approve"]["cp1"]
