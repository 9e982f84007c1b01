"""Build a cluster of the default versions, and run Kubernetes' conformance suite on it."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from conformance import images, suite
from lab import CHECKOUT, contents, layout, lifecycle, mirror, workstation
from lab.shell import LabError

REPORT = CHECKOUT / ".artifacts/conformance.json"
TOPOLOGY = layout.Topology(control_planes=1, workers=2)


def main() -> int:
    parser = argparse.ArgumentParser(prog="make conformance", description=__doc__)
    parser.add_argument("--focus", default="", metavar="REGEX", help="run only the tests whose names match")
    parser.add_argument("--netpol", action="store_true", help="run the tests of NetworkPolicy in its place")
    parser.add_argument("--images", type=Path, metavar="DIR", help="more images, as `lab up` takes them")
    parser.add_argument("-e", action="append", default=[], metavar="NAME=VALUE", help="a setting for cluster.yml")
    given = parser.parse_args()
    focus, label = given.focus, suite.NETPOL if given.netpol else suite.CONFORMANCE
    settings = [f"--extra-vars={each}" for each in (*["kube_network_policy=true"] * given.netpol, *given.e)]
    if os.geteuid() != 0:
        raise LabError("The lab needs root. Run it with sudo.")
    os.umask(0o022)
    version = contents.KUBERNETES_FROM_SOURCE
    needed = images.everything(suite.build(version))
    REPORT.parent.mkdir(exist_ok=True)
    REPORT.unlink(missing_ok=True)
    lifecycle.down()
    lifecycle.up(TOPOLOGY, contents.Selection(contents.SOURCE, images=given.images))
    try:
        mirror.push(*needed)
        if _on_workstation("ansible-playbook", "cluster.yml", *settings):
            raise LabError("cluster.yml failed, so no test was run.")
        status = _on_workstation(*suite.command(version, label, focus, layout.KUBECONFIG, REPORT))
    finally:
        if not os.environ.get("KEELSON_KEEP_LAB"):
            lifecycle.down()
    if not REPORT.exists():
        raise LabError("The suite ended without a report. See above.")
    result = suite.result(json.loads(REPORT.read_bytes()), label)
    for name in result.failed:
        print(f"Failed: {name}")
    print(f"The report is {REPORT}." if result.passed or result.failed else f"No test was run. The focus is {focus!r}.")
    print(json.dumps(result.counts()))
    return int(bool(status) or not result.is_good(whole=not focus))


def _on_workstation(*words: str | Path) -> int:
    return subprocess.call(workstation.command(*words), cwd=CHECKOUT, stdin=subprocess.DEVNULL)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except LabError as error:
        sys.exit(f"conformance: {error}")
