"""A minor upgrade against kubeadm's, and a rotation of the CAs against the install."""

from bench import baseline, rig
from bench.baseline import NEWER, OLDER
from bench.ratios import FIVE, Round, Targets

TARGETS: Targets = {"upgrade": ("upgrade_script", None), "rotate_ca": ("install", None)}


def one_round() -> Round:
    with rig.fresh(FIVE):
        rig.timed("script", *baseline.offer(baseline.INSTALL, FIVE, OLDER))
        seconds = {"upgrade_script": rig.timed("upgrade_script", *baseline.offer(baseline.UPGRADE, FIVE)).seconds}
    with rig.fresh(FIVE):
        for name, playbook, version in (
            ("install", "cluster", OLDER),
            ("upgrade", "cluster", NEWER),
            ("rotate_ca", "rotate_ca", NEWER),
        ):
            seconds[name] = rig.play(name, f"keelson.k8s.{playbook}", "-e", f"kube_version={version}").seconds
    return seconds
