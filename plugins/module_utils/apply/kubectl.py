"""The host's kubectl. Objects travel as JSON on standard input, so no Secret reaches a process list."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from .. import commands
from ..errors import Failure
from ..waiting import NotYet, wait_for
from .objects import CRD, Key, Object, counterparts, is_custom, key, kind_of

FIELD_MANAGER = "keelson"
CALL_SECONDS = 600
# Long enough for an API server to restart or etcd to elect a leader.
OUTAGE_SECONDS = 60
WITH_OWNERS = ("--output=json", "--show-managed-fields")

PASSING = re.compile(
    r"connection refused|was refused|connection reset|connection lost|broken pipe|unexpected EOF|: EOF|GOAWAY"
    r"|i/o timeout|handshake timeout|deadline exceeded|Client\.Timeout|no route to host|the object has been modified"
    r"|etcdserver: (request timed out|leader changed|no leader|too many requests)"
    r"|\((ServiceUnavailable|TooManyRequests|Timeout|ServerTimeout)\)|currently unable to handle the request"
)
WEBHOOK_DOWN = re.compile(r"failed calling webhook|conversion webhook for .* failed")
UNKNOWN_KIND = re.compile(r'no matches for kind "([^"]+)" in version "([^"]+)"')
UNKNOWN_FIELD = re.compile(r"^Warning: (unknown field .*)", re.MULTILINE)
NOISE = re.compile(r"[EWI]\d{4} |Warning: |ensure CRDs are installed first")


class Refused(Failure):
    """An error that trying again will not cure."""


class WebhookDown(NotYet):
    """For the caller to wait out, as it may first have to apply what serves the webhook."""


@dataclass(frozen=True)
class Kubectl:
    program: str
    kubeconfig: str | None
    context: str | None = None

    def run(self, *arguments: str, stdin: str = "", patience: float = OUTAGE_SECONDS) -> str:
        """Ask the cluster, again if the error is one that passes."""
        argv = [str(self.program), "--request-timeout=60s"]
        argv += [f"--kubeconfig={self.kubeconfig}"] if self.kubeconfig else []
        argv += [f"--context={self.context}"] if self.context else []

        def call() -> str | WebhookDown:
            done = commands.attempt([*argv, *arguments], stdin=stdin, timeout=CALL_SECONDS)
            # Of a patch, the server drops such a field with only a warning.
            if misspelt := UNKNOWN_FIELD.findall(done.stderr):
                raise Refused(", ".join(misspelt))
            if not done.returncode:
                return done.stdout
            error = classify(done.stderr)
            if isinstance(error, WebhookDown):
                return error
            raise error

        answer = wait_for("the API server", call, patience, interval=1)
        if isinstance(answer, WebhookDown):
            raise answer
        return answer

    def locally(self, *arguments: str, stdin: str = "") -> list[Object]:
        """Run `kubectl patch` on manifests alone, with no cluster."""
        argv = [str(self.program), f"--kubeconfig={os.devnull}", "patch", "--local", "--output=json", *arguments]
        done = commands.attempt(argv, stdin=stdin, timeout=CALL_SECONDS)
        if done.returncode:
            raise Refused(done.stderr.strip().removeprefix("error: "))
        return decode(done.stdout)

    def query(self, *arguments: str) -> list[Object]:
        return decode(self.run("get", "--output=json", *arguments))

    def fetch(self, items: Sequence[Object]) -> tuple[dict[Key, Object], list[Object]]:
        """Those of `items` that exist, as the server has them; and those whose kind it does not know."""
        if not items:
            return {}, []
        try:
            output = self.run("get", *WITH_OWNERS, "--ignore-not-found", "--filename=-", stdin=encode(items))
        except Refused as error:
            kinds = set(UNKNOWN_KIND.findall(str(error)))
            unknown = [item for item in items if (item["kind"], item["apiVersion"]) in kinds]
            if not unknown:
                raise
            live, more = self.fetch([item for item in items if (item["kind"], item["apiVersion"]) not in kinds])
            return live, unknown + more
        return counterparts(items, decode(output)), []

    def apply(self, items: Sequence[Object], dry_run: bool = False, manager: str = FIELD_MANAGER) -> dict[Key, Object]:
        """The objects as they are afterwards, or would be."""
        if not items:
            return {}
        flags = ["--server-side", f"--field-manager={manager}", "--force-conflicts", *WITH_OWNERS]
        # A server-side apply refuses unknown fields by itself. kubectl's own check parses a schema for each object.
        flags += ["--validate=false"]
        flags += ["--dry-run=server"] if dry_run else []
        return counterparts(items, decode(self.run("apply", *flags, "--filename=-", stdin=encode(items))))

    def rehearse_client_side(self, item: Object) -> Object:
        flags = ("--dry-run=server", "--validate=false", "--output=json")
        return decode(self.run("apply", *flags, "--filename=-", stdin=encode([item])))[0]

    def patch(
        self, item: Object, patch: Object | list[Object], dry_run: bool = False, manager: str = FIELD_MANAGER
    ) -> Object:
        """The object as it is afterwards, or would be."""
        group, kind, namespace, name = key(item)
        flags = [f"--type={patch_type(item, patch)}", "--patch-file=/dev/stdin", f"--field-manager={manager}"]
        flags += [f"--namespace={namespace}"] if namespace else []
        flags += ["--dry-run=server"] if dry_run else []
        resource = f"{kind}.{item['apiVersion'].rpartition('/')[2]}.{group}"
        return decode(self.run("patch", *flags, *WITH_OWNERS, "--", resource, name, stdin=json.dumps(patch)))[0]

    def delete(self, items: Sequence[Object]) -> None:
        self.run("delete", "--ignore-not-found", "--wait=false", "--filename=-", stdin=encode(items))


def patch_type(item: Object, patch: Object | list[Object]) -> str:
    # Lists can be merged only in the kinds that kubectl is built with.
    plain = is_custom(item) or kind_of(item) == CRD or item["kind"] == "APIService"
    return "json" if isinstance(patch, list) else "merge" if plain else "strategic"


def classify(stderr: str) -> Failure:
    """kubectl reports every object's error. One that will not pass makes waiting for the others pointless."""
    lines = [line for line in stderr.splitlines() if line.strip() and not NOISE.match(line)]
    lasting = [line for line in lines if not WEBHOOK_DOWN.search(line) and not PASSING.search(line)]
    if lasting or not lines or "denied the request" in stderr or " is invalid" in stderr:
        return Refused("\n".join(lasting or lines) or stderr.strip() or "kubectl failed without a message.")
    hooks = [line for line in lines if WEBHOOK_DOWN.search(line)]
    return WebhookDown(hooks[0]) if hooks else NotYet(lines[0])


def encode(items: Sequence[Object]) -> str:
    return "\n".join(json.dumps(item) for item in items)


def decode(output: str) -> list[Object]:
    """kubectl prints nothing, one object, a List, or objects in a row."""
    items: list[Object] = []
    decoder, position = json.JSONDecoder(), 0
    while (position := output.find("{", position)) >= 0:
        item, position = decoder.raw_decode(output, position)
        items += (item.get("items") or []) if item.get("kind") == "List" else [item]
    return items
