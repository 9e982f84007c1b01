"""The clients that `Traffic` runs in a node's network. They work until their standard input ends.

They print an empty line once the API and the Service have answered, and at the end what they saw, as JSON.
"""

import contextlib
import http.client
import itertools
import json
import select
import ssl
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

INTERVAL = 0.1
TIMEOUT = 10
WARM_UP_SECONDS = 60
ERRORS = (OSError, http.client.HTTPException)
CLOSED = (ConnectionResetError, BrokenPipeError, ssl.SSLEOFError)


class Closing(http.client.HTTPException):
    pass


class LeaderChanged(http.client.HTTPException):
    """etcd ends every read that is under way when its leader changes, however gently the lead is handed over."""


class Client:
    """One kept-alive connection."""

    def __init__(self, connection):
        self.connection = connection
        self.resent = self.leader_changes = 0

    def ask(self, method, path, body=None):
        try:
            self._ask(method, path, body)
        except LeaderChanged:
            if method != "GET":
                raise
            self.leader_changes += 1
            self._ask(method, path, body)

    def _ask(self, method, path, body):
        kept = self.connection.sock
        if kept and select.select([kept], [], [], 0)[0]:  # the server has closed it
            self.connection.close()
            kept = None
        try:
            try:
                response = self._send(method, path, body)
                # In the instant before it closes its connections, an API server says to ask again.
                if response.status == 503 and response.getheader("Retry-After"):
                    raise Closing(response.read())
            except (Closing, *CLOSED):
                # The server closed it just as the request left. Kubernetes' client sends a GET again, too.
                if not (kept and method == "GET"):
                    raise
                self.connection.close()
                self.resent += 1
                response = self._send(method, path, body)
            answer = response.read()
            if response.status == 500 and b"etcdserver: leader changed" in answer:
                raise LeaderChanged(answer.decode())
            if response.status != 200:
                raise http.client.HTTPException(f"{response.status} {answer[:300].decode(errors='replace')}")
        except ERRORS:
            self.connection.close()
            raise

    def _send(self, method, path, body):
        self.connection.request(method, path, body, {"Content-Type": "application/merge-patch+json"})
        return self.connection.getresponse()


class Clients:
    """`ledgers` are the paths of ConfigMaps. Each write adds its number to one of them, in turn, so all stay small."""

    def __init__(self, connect_to_api, connect_to_service, ledgers):
        self.writer, self.reader = Client(connect_to_api()), Client(connect_to_api())
        self.caller = Client(connect_to_service())
        self.ledgers = ledgers
        self.acknowledged, self.failures = [], []
        self.reads = self.calls = 0

    def write(self, number):
        patch = ("PATCH", self.ledgers[number % len(self.ledgers)], json.dumps({"data": {number: ""}}))
        if self._try("write", self.writer, *patch) or self._try("retry", self.writer, *patch):
            self.acknowledged.append(number)

    def read(self, number):
        self.reads += 1
        self._try("read", self.reader, "GET", self.ledgers[number % len(self.ledgers)])

    def call(self, _):
        self.calls += 1
        self._try("call", self.caller, "GET", "/")

    def warm_up(self):
        """A new Service takes a moment to reach the node's rules."""
        deadline = time.monotonic() + WARM_UP_SECONDS
        while not (
            self._try("read", self.reader, "GET", self.ledgers[0]) and self._try("call", self.caller, "GET", "/")
        ):
            if time.monotonic() > deadline:
                sys.exit(f"Waited {WARM_UP_SECONDS} s for the first answers. Last seen: {self.failures[-1]}")
            time.sleep(INTERVAL)
        self.failures.clear()

    @contextlib.contextmanager
    def running(self):
        done = threading.Event()

        def repeat(action):
            for number in itertools.count():
                due = time.monotonic() + INTERVAL
                action(number)
                if done.wait(due - time.monotonic()):
                    return

        with ThreadPoolExecutor(3) as pool:
            loops = [pool.submit(repeat, action) for action in (self.write, self.read, self.call)]
            try:
                yield
            finally:
                done.set()
        for loop in loops:
            loop.result()

    def report(self):
        counts = {"reads": self.reads, "reads_resent": self.reader.resent, "calls": self.calls}
        counts["reads_at_a_leader_change"] = self.reader.leader_changes
        return {**counts, "acknowledged": self.acknowledged, "failures": self.failures}

    def _try(self, kind, client, *request):
        began = time.time()
        try:
            client.ask(*request)
        except ERRORS as error:
            clock = time.strftime("%H:%M:%S", time.localtime(began)) + f"{began % 1:.3f}"[1:]
            self.failures.append((kind, f"{clock} {kind} failed after {time.time() - began:.1f} s: {error!r}"))
            return False
        return True


def main(server, authority, identity, service, *ledgers):
    context = ssl.create_default_context(cafile=authority)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.load_cert_chain(identity)
    clients = Clients(
        lambda: http.client.HTTPSConnection(server, timeout=TIMEOUT, context=context),
        lambda: http.client.HTTPConnection(service, timeout=TIMEOUT),
        ledgers,
    )
    clients.warm_up()
    with clients.running():
        print(flush=True)
        sys.stdin.read()
    print(json.dumps(clients.report()))


if __name__ == "__main__":
    main(*sys.argv[1:])
