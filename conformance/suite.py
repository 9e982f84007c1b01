"""Upstream's suite: its programs, how it is started, and what its report says."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab import golang

CONFORMANCE, NETPOL = "Conformance", "Feature:NetworkPolicy"
# It wants Alpine's /etc/os-release in an image, and the lab's images are Debian's.
ALPINE = "ImageVolume should succeed with pod and pull policy of Always"
SCTP = "NetworkPolicy between server and client using SCTP"
# The tests mostly wait. Ginkgo runs those that need the cluster to themselves at the end, one at a time.
PROCESSES = 10
HOURS = 3


@dataclass(frozen=True)
class Result:
    passed: list[str]
    failed: list[str]
    # Also those that a focus has left out.
    skipped: list[str]

    def counts(self) -> dict[str, int]:
        return {name: len(tests) for name, tests in vars(self).items()}

    def is_good(self, whole: bool) -> bool:
        missed = [name for name in self.skipped if not any(each in name for each in impossible())] if whole else []
        return bool(self.passed) and not self.failed and not missed


def impossible() -> list[str]:
    """Parts of the names of the tests that this machine cannot run. Its hosts cannot load the module of SCTP."""
    return [ALPINE] if Path("/proc/net/sctp").exists() else [ALPINE, SCTP]


def build(version: str) -> golang.Build:
    packages = {
        "e2e.test": f"{golang.KUBERNETES_MODULE}/test/e2e",
        "ginkgo": "github.com/onsi/ginkgo/v2/ginkgo",
        "agnhost": f"{golang.KUBERNETES_MODULE}/test/images/agnhost",
        "sample-apiserver": "k8s.io/sample-apiserver",
    }
    return golang.kubernetes(version, "conformance", packages)


def command(version: str, label: str, focus: str, kubeconfig: Path, report: Path) -> list[str | Path]:
    programs = build(version)
    return [
        *(programs.path("ginkgo"), f"--procs={PROCESSES}", f"--timeout={HOURS}h", "--no-color", "--silence-skips"),
        *(f"--label-filter={label}", f"--skip={'|'.join(impossible())}", *([f"--focus={focus}"] if focus else [])),
        *(f"--output-dir={report.parent}", f"--json-report={report.name}", programs.path("e2e.test")),
        *("--", f"--kubeconfig={kubeconfig}", "--provider=skeleton", "--disable-log-dump"),
    ]


def result(report: list[dict[str, Any]], label: str) -> Result:
    """A failure outside a test, as in the suite's own setup, counts as a failed test."""
    found = Result([], [], [])
    for spec in (spec for suite in report for spec in suite["SpecReports"] or ()):
        name = " ".join([*(spec["ContainerHierarchyTexts"] or ()), spec["LeafNodeText"] or spec["LeafNodeType"]])
        if spec["State"] not in ("passed", "skipped", "pending"):
            found.failed.append(name)
        elif f"[{label}]" in name:
            (found.passed if spec["State"] == "passed" else found.skipped).append(name)
    return found
