"""Servers that run for a moment, where nothing else can reach them."""

from __future__ import annotations

import ctypes
import fcntl
import os
import signal
import socket
import struct
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .. import commands
from ..errors import Failure
from ..waiting import NotYet, wait_for
from .ctl import Etcdctl

CLIENT_URL = "http://127.0.0.1:2379"
PEER_URL = "http://127.0.0.1:2380"

CLONE_NEWNET = 0x40000000
PR_SET_PDEATHSIG = 1
SIOCSIFFLAGS = 0x8914
IFF_UP = 1


@contextmanager
def etcd(program: str, etcdctl: str, data_dir: Path, *flags: str) -> Iterator[Etcdctl]:
    """Serve `data_dir` on the loopback of a new network namespace, where the block and what it starts run too."""
    argv = [
        program,
        f"--data-dir={data_dir}",
        f"--listen-client-urls={CLIENT_URL}",
        f"--advertise-client-urls={CLIENT_URL}",
        f"--listen-peer-urls={PEER_URL}",
        f"--quota-backend-bytes={1 << 40}",
        "--heartbeat-interval=20",
        "--election-timeout=200",
        *flags,
    ]
    ctl = Etcdctl(etcdctl, [CLIENT_URL])
    with _own_network(), running(argv) as require_alive:

        def serving() -> None:
            require_alive()
            with socket.socket() as probe:
                # etcdctl would wait out its timeout on a closed port.
                if probe.connect_ex(("127.0.0.1", 2379)):
                    raise NotYet("it does not listen")
            if not ctl.has_quorum():
                raise NotYet("it answers no read")

        wait_for("the scratch etcd", serving, timeout=600, interval=0.1)
        yield ctl


@contextmanager
def running(argv: Sequence[str]) -> Iterator[Callable[[], None]]:
    """A scratch server that dies with the block or with this process. Yields a check that it still runs."""
    name, prctl = os.path.basename(argv[0]), ctypes.CDLL(None).prctl
    with tempfile.TemporaryFile() as log, ExitStack() as ending:
        # Inside Popen, Python's fork hooks would swallow a stop, or it would leave a server that nothing ends.
        with _stops_deferred():
            try:
                process = subprocess.Popen(
                    argv,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env={"PATH": commands.search_path()},
                    preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL),
                )
            except OSError as error:
                raise Failure(f"Cannot run {argv[0]}: {error.strerror}.") from None
            ending.callback(process.wait)
            ending.callback(process.kill)

        def require_alive() -> None:
            if process.poll() is not None:
                log.seek(max(0, log.tell() - 1500))
                raise Failure(f"The scratch {name} ended with: {log.read().decode(errors='replace').strip()}")

        yield require_alive


@contextmanager
def _stops_deferred() -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def _own_network() -> Iterator[None]:
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net", "rb") as home:
        if libc.unshare(CLONE_NEWNET):
            raise Failure(f"Cannot make a network namespace: {os.strerror(ctypes.get_errno())}. Run as root.")
        try:
            with socket.socket() as handle:
                fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
            yield
        finally:
            if libc.setns(home.fileno(), CLONE_NEWNET):
                raise Failure(f"Cannot return to the host's network: {os.strerror(ctypes.get_errno())}.")
