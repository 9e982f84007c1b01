"""The first-application guide, and clients of that application on the lab's workstation."""

import re
import sys
from contextlib import contextmanager

from lab import CHECKOUT

TRAEFIK = "app.kubernetes.io/name=traefik"
# Of the guide's Ingress and of its HTTPRoute.
NAMES = ("hello.example.com", "route.example.com")

# Asks each address for each name over new connections until its input ends, and never twice. Prints each outcome.
CLIENT = r"""
import itertools, select, socket, ssl, sys
context = ssl.create_default_context(cafile="hello.crt")
for name, address in itertools.cycle(itertools.product(sys.argv[1].split(), sys.argv[2:])):
    if select.select([sys.stdin], [], [], 0.1)[0]:
        break
    try:
        with context.wrap_socket(socket.create_connection((address, 443), 10), server_hostname=name) as stream:
            stream.sendall(f"GET / HTTP/1.0\r\nHost: {name}\r\n\r\n".encode())
            answer = stream.makefile().read()
        print("." if "Hello from" in answer else f"{name} at {address}: {answer[:30]!r}")
    except OSError as error:
        print(f"{name} at {address}: {error}")
"""


def guide(language):
    return re.findall(rf"^```{language}\n(.*?)^```", (CHECKOUT / "docs/first-application.md").read_text(), re.M | re.S)


def page(site, name, *addresses):
    options = ("--fail", "--silent", "--show-error", "--noproxy", "*", "--connect-timeout", "4", "--max-time", "6")
    resolved = f"{name}:443:{','.join(addresses)}"
    return site.run("curl", *options, "--cacert", "hello.crt", "--resolve", resolved, f"https://{name}/").output


@contextmanager
def none_lost(site, *addresses):
    with site.start(sys.executable, "-I", "-c", CLIENT, " ".join(NAMES), *addresses) as client:
        yield
        outcomes = client.communicate(timeout=30)[0].splitlines()
    lost = [each for each in outcomes if each != "."]
    print(f"requests through the ingress: {len(outcomes)}, lost: {len(lost)}")
    assert outcomes and not lost, lost
