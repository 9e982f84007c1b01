"""The runs that a server has taken part in, oldest first. docs/stored-formats.md gives the format."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass

from .. import layout, record
from ..errors import Failure

PATH = f"{layout.STATE}/history.json"
KEPT = 200


@dataclass(frozen=True)
class Run:
    """One ansible-playbook process. Times are seconds since 1970, by the host's clock."""

    id: str
    who: str
    playbook: str
    release: str
    limit: str = ""
    tags: str = ""
    skip_tags: str = ""
    started: int = 0
    ended: int | None = None
    # A run of several roles ends once for each, so an end alone does not say that the last of them finished.
    finished: bool = False


def load() -> list[Run]:
    try:
        return [Run(**run) for run in (record.read_stored(PATH) or {})["runs"]] if os.path.exists(PATH) else []
    except (KeyError, TypeError):
        raise Failure(f"{PATH} is damaged. Delete it to start anew.") from None


def note(run: Run) -> None:
    _save([*(each for each in load() if each.id != run.id), run])


def strike(run_id: str) -> None:
    _save([each for each in load() if each.id != run_id])


def _save(runs: list[Run]) -> None:
    record.store(PATH, {"runs": [asdict(run) for run in runs[-KEPT:]]})
