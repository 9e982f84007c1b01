"""The playbooks against their baselines."""

from statistics import median

from bench import baseline, link, rig
from lab import hosts
from lab.layout import STATE, Topology

FIVE, SIX = Topology(), Topology(workers=3)
Round = dict[str, float]
# By key: its baseline, and the ratio that it must not pass.
Targets = dict[str, tuple[str, float | None]]
TARGETS: Targets = {
    "install": ("script", 0.8),
    "install_shared_link": ("script_shared_link", 0.6),
    "rerun": ("floor", 0.45),
    "add_worker": ("floor", 0.9),
    "status": ("floor", 0.3),
    "recover": ("install", 1.0),
}
BEHIND_THE_LINK = f"download_mirror={link.MIRROR} registry_mirror={link.REGISTRY} download_run_once=true"


def one_round() -> Round:
    seconds: Round = {}

    def script(name: str, **servers: str) -> None:
        seconds[name] = rig.timed(name, *baseline.offer(baseline.INSTALL, FIVE, **servers)).seconds

    def play(name: str, playbook: str, *options: str) -> None:
        seconds[name] = rig.play(name, playbook, *options).seconds

    with rig.fresh(FIVE), link.shared():
        script("script_shared_link", files=link.MIRROR, registry=link.REGISTRY)
    with rig.fresh(FIVE), link.shared():
        play("install_shared_link", "keelson.k8s.cluster", "-e", BEHIND_THE_LINK)
    with rig.fresh(FIVE):
        script("script")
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


def ratios(rounds: list[Round], targets: Targets) -> dict[str, float]:
    medians = {name: median(each[name] for each in rounds) for name in rounds[0]}
    return {key: round(medians[key] / medians[base], 2) for key, (base, _) in targets.items()}


def table(rounds: list[Round], targets: Targets) -> list[str]:
    lines, found = [f"{'':20}{'median':>8}{'least':>8}{'most':>8}"], ratios(rounds, targets)
    for name in dict.fromkeys((*(name for name in rounds[0] if name not in targets), *targets)):
        times = [each[name] for each in rounds]
        line = f"{name:20}{median(times):8.1f}{min(times):8.1f}{max(times):8.1f}"
        if name in targets:
            base, most = targets[name]
            line += f"  {found[name]:.2f} of {base}"
            line += f", {'within' if found[name] <= most else 'OVER'} the target of {most}" if most else ""
        lines.append(line)
    return lines
