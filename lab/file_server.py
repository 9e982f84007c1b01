"""Serves several directories as one over HTTP; the first that has a file wins.

Usage: file_server.py ADDRESS PORT DIRECTORY...
"""

import os
import sys
from collections.abc import Sequence
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


def server(address: str, port: int, directories: Sequence[str]) -> ThreadingHTTPServer:
    class Handler(SimpleHTTPRequestHandler):
        def translate_path(self, path: str) -> str:
            for directory in directories:
                self.directory = directory
                if os.path.exists(found := super().translate_path(path)):
                    break
            return found

    class Server(ThreadingHTTPServer):
        request_queue_size = 128  # every host asks at once

    return Server((address, port), Handler)


if __name__ == "__main__":
    server(sys.argv[1], int(sys.argv[2]), sys.argv[3:]).serve_forever()
