"""Time the collection on the lab. See docs/performance.md."""

import argparse
import json
import os
import sys

from bench import day_two, deciding, ratios, scale
from lab.shell import LabError


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("what", nargs="?", choices=("ratios", "day-two", "scale", "deciding"), default="ratios")
    parser.add_argument("--hosts", type=int, default=20, metavar="N", help="the larger cluster of scale; default 20")
    parser.add_argument("--rounds", type=int, choices=range(1, 10), default=3, metavar="N", help="default 3")
    parser.add_argument("--json", action="store_true", help="end with the ratios as one line of JSON")
    arguments = parser.parse_args()
    contest = {"ratios": ratios, "day-two": day_two}.get(arguments.what)
    if arguments.json and not contest:
        parser.error(f"--json is for ratios, not for {arguments.what}")
    if os.geteuid() != 0:
        raise LabError("The lab needs root. Run it with sudo.")
    os.umask(0o022)
    if not contest:
        for line in scale.table(arguments.hosts) if arguments.what == "scale" else deciding.table():
            print(line, flush=True)
        return
    rounds = [contest.one_round() for _ in range(arguments.rounds)]
    print(*ratios.table(rounds, contest.TARGETS), sep="\n")
    if arguments.json:
        print(json.dumps(ratios.ratios(rounds, contest.TARGETS)))


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        sys.exit(f"bench: {error}")
