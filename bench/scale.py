"""A real cluster at two sizes, and over slow links."""

from collections.abc import Iterator

from bench import rig
from lab import delay
from lab.layout import Topology

DELAY_MS = 50


def table(largest: int) -> Iterator[str]:
    yield f"{'hosts':>6}{'run':>18}{'seconds':>9}{'MiB':>7}"
    for size in (5, largest):
        topology = Topology(workers=size - 3)
        with rig.fresh(topology):
            costs = {name: rig.play(name, "keelson.k8s.cluster") for name in ("install", "rerun")}
            costs["floor"] = rig.play("floor", rig.FLOOR)
            if size == 5:
                with delay.on_links(topology.hosts(), DELAY_MS):
                    costs["delayed rerun"] = rig.play("delayed rerun", "keelson.k8s.cluster")
                    costs["delayed floor"] = rig.play("delayed floor", rig.FLOOR)
        yield from (f"{size:6}{name:>18}{cost.seconds:9.1f}{cost.mebibytes:7.0f}" for name, cost in costs.items())
