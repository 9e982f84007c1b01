"""The playbooks against their baselines."""

from statistics import median

from bench import baseline, rig
from lab import hosts
from lab.layout import STATE, Topology

FIVE, SIX = Topology(), Topology(workers=3)
# By key: its baseline, and the ratio that it must not pass.
TARGETS = {
    "install": ("script", 1.0),
    "rerun": ("floor", 1.0),
    "add_worker": ("floor", 1.5),
    "status": ("floor", 0.5),
    "recover": ("install", 1.0),
}
Round = dict[str, float]


def one_round() -> Round:
    with rig.fresh(FIVE):
        seconds = {"script": rig.timed("script", *baseline.offer(FIVE)).seconds}

    def play(name: str, playbook: str, *options: str) -> None:
        seconds[name] = rig.play(name, playbook, *options).seconds

    # No target is held against it. It shows how much of the floor is the running cluster's share of the processor.
    with rig.fresh(FIVE):
        play("idle_floor", rig.FLOOR)
    with rig.fresh(FIVE):
        play("install", "keelson.k8s.cluster")
        rig.play("backup", "keelson.k8s.etcd_backup")
        (backup,) = STATE.glob("backup/*.tar")
        play("floor", rig.FLOOR)
        play("rerun", "keelson.k8s.cluster")
        play("status", "keelson.k8s.status")
        servers = FIVE.groups()["kube_control_plane"]
        hosts.wipe(*servers)
        rig.preinstall(servers)
        play("recover", "keelson.k8s.etcd_restore", "-e", f"confirm=lab etcd_backup={backup}")
        hosts.create("w3")
        hosts.start("w3")
        rig.preinstall(["w3"])
        rig.describe(SIX)
        play("add_worker", "keelson.k8s.cluster", "--limit=w3")
    return seconds


def ratios(rounds: list[Round]) -> dict[str, float]:
    medians = {name: median(each[name] for each in rounds) for name in rounds[0]}
    return {key: round(medians[key] / medians[base], 2) for key, (base, _) in TARGETS.items()}


def table(rounds: list[Round]) -> list[str]:
    lines, found = [f"{'':12}{'median':>8}{'least':>8}{'most':>8}"], ratios(rounds)
    for name in ("script", "floor", "idle_floor", *TARGETS):
        times = [each[name] for each in rounds]
        line = f"{name:12}{median(times):8.1f}{min(times):8.1f}{max(times):8.1f}"
        if name in TARGETS:
            base, most = TARGETS[name]
            line += f"  {found[name]:.2f} of {base}, {'within' if found[name] <= most else 'OVER'} the target of {most}"
        lines.append(line)
    return lines
