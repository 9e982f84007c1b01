"""The `keelson` command, which timers and operators call on a host."""

from __future__ import annotations

import argparse
import json
import os
import signal
import sys
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from . import files
from .backup import config, create, stores
from .errors import Failure
from .host import lock
from .host.changes import Changes
from .host.part import recorded
from .kube import approval
from .kube.api import Api
from .pki import renewal
from .status import config as timers
from .status import evaluation, formats, reading


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    os.umask(0o077)
    # Unwind when systemd stops us, so that no unencrypted snapshot stays behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        return int(args.work(args) or 0)
    except (Failure, OSError) as error:
        print(f"keelson: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="keelson", description="Look after this host's Kubernetes cluster.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--config", default=config.PATH, metavar="FILE", help="default: %(default)s")
    common.add_argument("--json", action="store_true", help="print the result as JSON")

    backup = commands.add_parser("backup", parents=[common], help="back up etcd and the cluster's keys")
    backup.add_argument("--drill", action="store_true", help="prove the backup on a scratch etcd and API server")
    backup.add_argument(
        "--scheduled", action="store_true", help="wait for a playbook to end, and send the store one copy a period"
    )
    backup.add_argument("--wait", type=int, default=0, metavar="SECONDS", help="wait so long for a healthy member")
    backup.set_defaults(work=_backup)

    backups = commands.add_parser("backups", parents=[common], help="list the cluster's backups, newest last")
    backups.set_defaults(work=_backups)

    status = commands.add_parser("status", help="report on this host and the cluster; fails if they need attention")
    status.add_argument("--json", action="store_true", help="print the report as JSON")
    status.set_defaults(work=_status)

    commands.add_parser("renew", help="renew this host's certificates that are due").set_defaults(work=_renew)
    commands.add_parser("approve", help="approve kubelets' requests that match the inventory").set_defaults(
        work=_approve
    )

    metrics = commands.add_parser("metrics", help="print this host's metrics for Prometheus")
    metrics.add_argument("--output", metavar="FILE", help="write them to this file instead")
    metrics.set_defaults(work=_metrics)
    return parser


def _backup(args: argparse.Namespace) -> None:
    if args.scheduled:
        # Before the configuration is read, which that run may replace.
        lock.await_free(lambda line: print(line, file=sys.stderr))
    settings = config.load(args.config)
    if args.wait:
        create.await_etcd(settings, args.wait)
    outcome = create.back_up(replace(settings, drill=settings.drill or args.drill), args.scheduled)
    if args.json:
        print(json.dumps(asdict(outcome)))
        return
    print("\n".join(outcome.lines()))
    if not settings.recipients:
        print("The backup is not encrypted, and holds the cluster's keys.")


def _backups(args: argparse.Namespace) -> None:
    settings = config.load(args.config)
    cluster = create.own_cluster(settings)
    places: list[stores.Directory | stores.Remote] = [stores.Directory(Path(settings.directory))]
    if settings.store:
        places.append(stores.Remote.of(settings, cluster.name))
    found = [(each, f"{place}/{each.file}") for place in places for each in place.labels()]
    found = sorted((pair for pair in found if pair[0].cluster_id == cluster.id), key=lambda pair: pair[0].rank)
    if args.json:
        print(json.dumps([{"path": path, **asdict(label)} for label, path in found]))
    elif not found:
        print(f"There is no backup of {cluster.name} in {' or '.join(map(str, places))}.")
    else:
        print(f"{'CREATED (UTC)':19}  GENERATION  {'SIZE':>11}  PATH")
        for label, path in found:
            print(f"{label.created:%Y-%m-%d %H:%M:%S}  {label.generation:10}  {_size(label.size):>11}  {path}")


def _status(args: argparse.Namespace) -> int:
    report = evaluation.report({timers.load().name: reading.read()})
    print(json.dumps(report) if args.json else "\n".join(formats.lines(report)))
    return 1 if report["attention"] else 0


def _renew(_: argparse.Namespace) -> None:
    renewal.renew(timers.load(), lambda line: print(line, flush=True))


def _approve(_: argparse.Namespace) -> None:
    if not (server := recorded("kube-apiserver")):
        raise Failure("This is no control-plane host.")
    # A run approves by its own inventory, which may be newer than the record.
    if not lock.current():
        changes = Changes(check=False)
        refusals = approval.approve_recorded(Api(server.facts["url"]), changes)
        print(*changes.done, *refusals, sep="\n", end="\n" if changes.done or refusals else "")


def _metrics(args: argparse.Namespace) -> None:
    text = formats.metrics(reading.read(asks_others=False))
    if args.output:
        files.write(args.output, text.encode(), 0o644)
    else:
        print(text, end="")


def _size(size: int) -> str:
    return f"{size / (1 << 20):.1f} MiB"
