"""From what the servers have said of the hold: whether a run may go on, and what to tell the operator."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils.errors import Failure
from ...module_utils.host.history import Run
from ...module_utils.host.hold import HELD, LOST, REFUSED, Answer, Hold, when
from ..problems import Problems, listed

Answers = Mapping[str, Answer]


def stop_if_held(answers: Answers) -> None:
    """Every server that answers has to agree, and no majority has to answer: a disaster may have left only one."""
    refusing = {name: answer.other for name, answer in answers.items() if answer.state == REFUSED and answer.other}
    holders = _holders(answers) if refusing else {}
    problems = Problems()
    for name, found in refusing.items():
        hold = holders[found.run.id]
        problems.refuse(
            f"The cluster is held by {hold}. Unless that run renews it, the hold expires at {when(hold.expires)}. "
            f"Wait and run again or, if that run is dead, add -e kube_hold_take_over={','.join(holders)}.",
            name,
        )
    problems.stop_if_any()


def stop_if_lost(answers: Answers) -> None:
    """Fewer than half may be lost: the run that has those is refused by the others."""
    lost = {name: answer for name, answer in answers.items() if answer.state == LOST}
    if lost and len(lost) >= sum(answer.state == HELD for answer in answers.values()):
        runs = [run for answer in lost.values() if (run := answer.other.run if answer.other else answer.last)]
        successor = f" to {runs[0].who} with {runs[0].playbook}" if runs else ""
        raise Failure(
            f"This run has lost its hold on {listed(lost)}{successor}, and stops here because its plan is out of "
            "date. Run it again when the other has ended."
        )


def in_words(answers: Answers) -> list[str]:
    if holders := _holders(answers):
        return [f"A run holds the cluster, and may be changing it: {hold}." for hold in holders.values()]
    runs = [answer.last for answer in answers.values() if answer.last]
    if not runs:
        return []
    # A server that was away at the end of a run knows only its start.
    latest = max(runs, key=lambda run: run.started)
    return [_last_run(max((run for run in runs if run.id == latest.id), key=lambda run: run.finished))]


def _holders(answers: Answers) -> dict[str, Hold]:
    others = sorted((answer.other for answer in answers.values() if answer.other), key=lambda hold: hold.expires)
    return {hold.run.id: hold for hold in others}


def _last_run(run: Run) -> str:
    options = {"--limit": run.limit, "--tags": run.tags, "--skip-tags": run.skip_tags}
    command = " ".join([run.playbook, *(f"{option} {value}" for option, value in options.items() if value)])
    end = f"took {run.ended - run.started} s" if run.finished and run.ended else "not finished"
    return f"Last run: {command}, by {run.who} with release {run.release}, {when(run.started)}, {end}."
