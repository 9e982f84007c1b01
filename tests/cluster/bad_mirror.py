"""A mirror as the internet has them, in front of the lab's file server and registry.

Each client gets 429 twice for each program, package, image manifest and layer. A large transfer then breaks off half
way, and every one is slow: most of all the first below SLOWEST_PATH.
A line is printed for each answer: the client, the path and what was done.

Usage: bad_mirror.py ADDRESS:PORT FILES_URL REGISTRY_URL SLOWEST_PATH SLOWEST_SECONDS
"""

import collections
import http.client
import sys
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

BYTES_A_SECOND, CHUNK, LARGE = 8 << 20, 1 << 16, 1 << 20
HANDED_ON = ("Content-Type", "Docker-Content-Digest", "Docker-Distribution-Api-Version")
asked, has_arrived = collections.Counter(), threading.Event()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.file = urlsplit(self.path).path
        is_spared = self.command == "HEAD" or (self.file.startswith("/apt/") and not self.file.endswith(".deb"))
        asked[self.client_address[0], self.file] += not is_spared
        count = asked[self.client_address[0], self.file]
        if count <= 2 and not is_spared:
            self.note("busy")
            self.begin(429, {"Retry-After": 2, "Content-Length": 0})
            return
        server = urlsplit(registry if self.file.startswith("/v2/") else files).netloc
        with closing(http.client.HTTPConnection(server)) as connection, suppress(ConnectionError):
            connection.request(self.command, self.path, headers={"Accept": self.headers.get("Accept", "*/*")})
            self.relay(connection.getresponse(), may_break=count == 3)

    do_HEAD = do_GET

    def relay(self, source, may_break):
        size = int(source.headers["Content-Length"])
        headers = {name: source.headers[name] for name in HANDED_ON if name in source.headers}
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0])
        start = start if source.status == 200 and start < size else 0
        if start:
            headers["Content-Range"] = f"bytes {start}-{size - 1}/{size}"
        self.begin(206 if start else source.status, {**headers, "Content-Length": size - start})
        if self.command == "HEAD":
            return
        end = size // 2 if may_break and size > LARGE else size
        is_slowest = self.file.startswith(slowest) and size > LARGE and not has_arrived.is_set()
        rate = size / float(slowest_seconds) if is_slowest else BYTES_A_SECOND
        source.read(start)
        for position in range(start, end, CHUNK):
            chunk = source.read(min(CHUNK, end - position))
            self.wfile.write(chunk)
            time.sleep(len(chunk) / rate)
        if is_slowest and end == size:
            has_arrived.set()
        self.note("broken" if end < size else "resumed" if start else "whole")

    def begin(self, status, headers):
        self.send_response_only(status)
        for name, value in {**headers, "Connection": "close"}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def note(self, what):
        sys.stdout.write(f"{self.client_address[0]} {self.file} {what}\n")
        sys.stdout.flush()


class Server(ThreadingHTTPServer):
    request_queue_size = 128


if __name__ == "__main__":
    place, files, registry, slowest, slowest_seconds = sys.argv[1:]
    address, _, port = place.partition(":")
    Server((address, int(port)), Handler).serve_forever()
