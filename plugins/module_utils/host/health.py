"""Whether a service does its job."""

from __future__ import annotations

import itertools
import socket
import time
import urllib.parse

from .. import https
from ..errors import Failure
from ..waiting import NotYet, wait_for
from . import systemd
from .part import Probe, Service

CRASHES_BORNE = 2
# Asking systemd starts a process, and takes the processor from the service that is starting.
ROUNDS_BETWEEN_LOOKS_AT_THE_UNIT = 6


def check(probe: Probe) -> None:
    target = urllib.parse.urlsplit(probe.url)
    if target.scheme == "tcp":
        try:
            socket.create_connection((target.hostname, target.port or 0), timeout=3).close()
        except OSError as error:
            raise NotYet(f"{probe.url}: {error}") from None
        return
    status, body = https.request(probe.url, probe.ca, probe.client)
    if status != 200:
        failing = [line for line in body.decode(errors="replace").splitlines() if not line.startswith("[+]")]
        raise NotYet(f"{probe.url} answers {status}: {'; '.join(failing)[:400]}")


def passes(probe: Probe | None) -> bool:
    try:
        if probe:
            check(probe)
    except NotYet:
        return False
    return True


def await_healthy(service: Service, timeout: float, since: float | None = None) -> None:
    """Ends early, with the cause from the journal, if the service keeps crashing."""
    since = since or time.time() - 60
    restarts, rounds = systemd.unit(service.unit).restarts, itertools.count()

    def probe() -> None:
        if service.probe and next(rounds) % ROUNDS_BETWEEN_LOOKS_AT_THE_UNIT:
            check(service.probe)
        state = systemd.unit(service.unit)
        if state.failed or state.restarts - restarts >= CRASHES_BORNE:
            raise Failure(f"{service.unit} does not stay up.")
        if not state.running:
            raise NotYet("it is not running")
        if service.probe:
            check(service.probe)

    try:
        wait_for(f"{service.unit} to be healthy", probe, timeout)
    except Failure as error:
        raise Failure(f"{error}\nIts journal says:\n{systemd.last_words(service.unit, since)}") from None
