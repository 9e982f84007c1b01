"""The cluster's rules in the host's own firewall, made with that firewall's tool. No other rule is touched."""

from __future__ import annotations

import re
from pathlib import Path

from .. import commands
from ..errors import Failure
from . import ledger
from .changes import Changes
from .part import Part

# Also the facts of the part: ufw's rules as `ufw show added` prints them, and the names of firewalld's policies.
UFW, FIREWALLD = "ufw", "firewalld"
# firewalld's zone for the pods, and the fact that lists their ranges.
ZONE = "keelson-pods"
UFW_CONFIG = Path("/etc/ufw/ufw.conf")


def ufw_is_on() -> bool:
    text = UFW_CONFIG.read_text(errors="replace") if UFW_CONFIG.exists() and commands.exists(UFW) else ""
    return bool(re.search(r"^ENABLED=\W?yes", text, re.MULTILINE | re.IGNORECASE))


def missing(part: Part) -> list[str]:
    lacking = []
    if (rules := part.facts.get(UFW)) and commands.exists(UFW):
        added = {line.partition(" comment ")[0] for line in commands.run([UFW, "show", "added"]).splitlines()}
        lacking += [rule for rule in rules if f"{UFW} {rule}" not in added]
    if (policies := part.facts.get(FIREWALLD)) and (loaded := _firewalld("--get-policies")) is not None:
        lacking += [name for name in policies if name not in loaded.split()]
    return lacking


def refuse_to_harm(part: Part, former: Part) -> None:
    """firewalld takes a new policy only by a reload, which drops what is not permanent and fails on a conflict."""
    if FIREWALLD not in part.facts or part.digest() == former.digest():
        return
    now, lasting = (_zone_rules(_firewalld(*flag, "--list-all-zones") or "") for flag in ((), ("--permanent",)))
    if lost := sorted(now - lasting):
        raise Failure(
            f"firewalld has to reload, and would lose what is not permanent: {'; '.join(lost)}. Keep that with "
            "`firewall-cmd --runtime-to-permanent`, or drop it with `firewall-cmd --reload`."
        )
    for held in sorted(lasting):
        if held.split()[0] in part.facts.get(ZONE, ()) and held.split()[-1] != ZONE:
            raise Failure(f"firewalld has the pod range {held}. Take it out of there, or set host_firewall to leave.")


def settle(part: Part, former: Part, files_changed: bool, changes: Changes) -> None:
    """After the part's files are in place."""
    either = {*part.facts, *former.facts}
    if UFW in either:
        for rule in (rule for rule in missing(part) if rule in part.facts.get(UFW, ())):
            if changes.make(f"{UFW} {rule}"):
                ledger.note(ledger.RULES, [rule])
                commands.run([UFW, *rule.split(), "comment", "keelson.k8s"])
        for rule in sorted(set(ledger.listed(ledger.RULES)) - set(part.facts.get(UFW, ()))):
            if changes.make(f"take `{rule}` out of {UFW}"):
                _delete(rule)
    due = FIREWALLD in either and (files_changed or part.digest() != former.digest() or missing(part))
    if due and _firewalld("--state") and changes.make(f"reload {FIREWALLD}"):
        commands.run(["firewall-cmd", "--reload"])


def close(part: Part) -> None:
    """After the part's files have gone."""
    for rule in ledger.listed(ledger.RULES):
        _delete(rule)
    if FIREWALLD in part.facts:
        _firewalld("--reload")


def _delete(rule: str) -> None:
    if commands.exists(UFW):
        commands.run([UFW, *re.sub(r"^(route )?", r"\1delete ", rule).split()])
    ledger.strike(ledger.RULES, rule)


def _firewalld(*words: str) -> str | None:
    """None if it does not run."""
    done = commands.attempt(["firewall-cmd", *words]) if commands.exists("firewall-cmd") else None
    return done.stdout if done and not done.returncode else None


def _zone_rules(listing: str) -> set[str]:
    """Without the interfaces, which NetworkManager and Docker assign again after a reload."""
    found, zone = set[str](), ""
    for line in filter(str.strip, listing.splitlines()):
        field, _, values = line.strip().partition(": ")
        if not line[0].isspace():
            zone = line.split()[0]
        elif field in ("services", "ports", "protocols", "sources", "source-ports"):
            found.update(f"{value} in the zone {zone}" for value in values.split())
        elif line[0] == "\t":
            found.add(f"{line.strip()} in the zone {zone}")
    return found
