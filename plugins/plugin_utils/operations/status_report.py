"""The archive of `status -e status_report=FILE`. Whatever cannot be read is named in it, and stops nothing."""

from __future__ import annotations

import json
import platform
import shutil
import traceback
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ansible import constants, release

from ...module_utils import files
from ...module_utils.addons import masking
from ...module_utils.errors import Failure
from ...module_utils.status import evaluation, formats, redaction
from ...module_utils.status.reading import Reading
from .. import lock, outputs
from ..actions import Action
from ..cluster import hosts, survey
from ..phases import report, steps
from ..phases.plan import packed
from ..problems import Problems
from ..settings import kinds, secret_values
from ..variables import Variables
from . import cluster

NAME = "keelson-report"
FORMATS = {".zip": "zip", ".tar": "tar", ".xz": "xztar", ".bz2": "bztar"}


def trials(action: Action) -> dict[str, Any]:
    """A plan with only the step in which cluster.yml tries the way to hosts and downloads."""
    try:
        return {"steps": packed({steps.REACH.name: cluster.decide(action)[steps.REACH]})}
    except Exception:
        # plan.txt tells of it.
        return {"steps": {}}


def gather(action: Action) -> None:
    """Into files, as a registered result would stay in memory and reach the callbacks."""
    result = action.call("_status_report", {})
    found = result.get("texts") or {"host": {"error.txt": str(result.get("msg"))}, "cluster": {}}
    for folder, texts in ((f"hosts/{quote(action.host, safe='')}", found["host"]), ("cluster", found["cluster"])):
        for name, text in texts.items():
            # A host's word does not choose a place on the controller.
            if not Path(name).is_absolute() and ".." not in Path(name).parts:
                files.write(_directory() / folder / name, text.encode(errors="replace"), 0o600)


def write(action: Action) -> None:
    problems, root = Problems(), _directory()
    path = Path(Variables(action, action.host).given("status_report", kinds.local_path, "", problems))
    if path.is_dir():
        problems.refuse(f"status_report is {path}, which is a directory. Name a file, such as report.tar.gz.")
    outputs.check_writable("status_report", path.parent, problems)
    problems.stop_if_any()
    members = {name: Variables(action, name) for name in survey.members(action.task_vars)}
    secrets, settings = _settings(members)
    texts = {
        "versions.txt": _versions(),
        "settings.json": json.dumps(settings, indent=1),
        "status.txt": _attempt(lambda: _status(action, members)),
        "plan.txt": _attempt(lambda: _plan(action)),
    }
    for name, text in texts.items():
        files.write(root / name, f"{redaction.redacted(text)}\n".encode(errors="replace"), 0o600)
    _hide(root, secrets)
    made = shutil.make_archive(str(root), FORMATS.get(path.suffix.lower(), "gztar"), root.parent, NAME)
    with open(made, "rb") as source, files.replacing(path, 0o600) as target:
        shutil.copyfileobj(source, target)
    shutil.rmtree(root)
    action.say(f"Report: {path}")


def _directory() -> Path:
    """Ansible makes its parent for this process, and removes it."""
    return Path(constants.DEFAULT_LOCAL_TMP, NAME)  # type: ignore[attr-defined]


def _hide(root: Path, secrets: Collection[str]) -> None:
    for path in (path for path in root.rglob("*") if path.is_file()):
        text = masking.without(secrets, path.read_text(encoding="utf-8"), redaction.HIDDEN)
        path.write_text(text, encoding="utf-8")


def _attempt(read: Callable[[], str]) -> str:
    try:
        return read()
    except Failure as error:
        return str(error)
    except Exception:
        # A fault of ours is the best reason for a report.
        return traceback.format_exc()


def _versions() -> str:
    return (
        f"keelson.k8s {lock.release()}\nansible-core {release.__version__}\n"
        f"Python {platform.python_version()}\n{platform.platform()}"
    )


def _settings(members: Mapping[str, Variables]) -> tuple[set[str], dict[str, list[str]]]:
    """The secrets, and by host the names of the settings that it is given."""
    declared, secrets, names = hosts.all_declarations(), set(), {}
    for name, variables in members.items():
        given = variables.settings(declared, Problems(), *secret_values.OF_ANSIBLE)
        theirs = variables.of_kubespray(secret_values.of_kubespray(declared))
        secrets |= secret_values.of({**theirs, **given}, declared)
        names[name] = sorted(given)
    return secrets, names


def _status(action: Action, members: Mapping[str, Variables]) -> str:
    results = {name: members[name].value("keelson_reading") for name in action.in_limit if name in members}
    readings = {
        name: Reading(**result["reading"]) if "reading" in result else str(result.get("msg"))
        for name, result in results.items()
    }
    nodes = {n: v.given("kube_override_hostname", kinds.dns_name, n.lower(), Problems()) for n, v in members.items()}
    found = evaluation.report(readings, nodes)
    return "\n".join([*formats.lines(found), "", json.dumps(found, indent=1)])


def _plan(action: Action) -> str:
    """In words. Its orders hold files and flags."""
    plan = cluster.decide(action)
    told = report.lines(plan.facts["changes"], [], check=True) if plan.facts["changes"] else []
    for host in plan[steps.REACH]:
        for sentence in action.result_of(steps.REACH, host).get("problems", ()):
            plan.problems.refuse(f"cluster.yml would stop before any change: {sentence}", host)
    return "\n".join([*plan.problems.warnings, *plan.problems.errors, *plan.intro, *told])
