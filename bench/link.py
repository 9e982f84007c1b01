"""A site's one link: a relay in front of the mirror and the registry, whose connections share a rate."""

import asyncio
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from lab import network
from lab.layout import MIRROR_URL, REGISTRY_URL, WORKSTATION
from lab.shell import LabError

BITS_PER_SECOND = 100_000_000
MIRROR, REGISTRY = f"http://{WORKSTATION}:8081", f"http://{WORKSTATION}:5001"
CHUNK = 1 << 16
# What a sleep that ends late may make up for.
BURST_SECONDS = 0.05


@contextmanager
def shared() -> Iterator[None]:
    with subprocess.Popen([*network.INSIDE, sys.executable, "-m", __name__], stdout=subprocess.PIPE) as relay:
        try:
            if not (relay.stdout and relay.stdout.readline()):
                raise LabError("The relay of the shared link did not start.")
            yield
        finally:
            relay.kill()


class Link:
    def __init__(self, bits_per_second: float) -> None:
        self._rate, self._busy_until = bits_per_second / 8, 0.0

    async def serve(self, address: str, port: int | None, target_port: int | None) -> asyncio.Server:
        async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            answer, request = await asyncio.open_connection(address, target_port)
            await asyncio.gather(self._carry(reader, request), self._carry(answer, writer))

        return await asyncio.start_server(connect, address, port)

    async def _carry(self, source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while chunk := await source.read(CHUNK):
                self._busy_until = max(self._busy_until, time.monotonic() - BURST_SECONDS) + len(chunk) / self._rate
                await asyncio.sleep(self._busy_until - time.monotonic())
                target.write(chunk)
                await target.drain()
        target.close()


async def _relay() -> None:
    link = Link(BITS_PER_SECOND)
    ends = ((MIRROR, MIRROR_URL), (REGISTRY, REGISTRY_URL))
    servers = [await link.serve(WORKSTATION, urlsplit(own).port, urlsplit(target).port) for own, target in ends]
    print("ready", flush=True)
    await asyncio.gather(*(server.serve_forever() for server in servers))


if __name__ == "__main__":
    asyncio.run(_relay())
