"""The command: ``python -m benchmarks race`` or ``python -m benchmarks tune``."""

import argparse
import os
import sys

from benchmarks import race, tune
from benchmarks.cases import CASES
from benchmarks.real import DATA_VARIABLE


def parse_arguments():
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("cases", nargs="*", metavar="CASE", help=f"default: {', '.join(CASES)}")
    shared.add_argument("--data", help=f"the folder of real data sets (default: ${DATA_VARIABLE})")
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    commands = parser.add_subparsers(dest="command", required=True)
    tuning = commands.add_parser("tune", parents=[shared], help="search peers' tolerances (slow)")
    tuning.add_argument("--peer", help="search again only the peers whose names contain this")
    racing = commands.add_parser("race", parents=[shared], help="time oddsmith and its peers")
    field = racing.add_mutually_exclusive_group()
    field.add_argument("--all", action="store_true", help="race every peer that reaches the gap")
    field.add_argument("--ours", action="store_true", help="use the peers' stored times")
    racing.add_argument("--save", action="store_true", help="store the peers' times for --ours")
    racing.add_argument("--markdown", action="store_true", help="end with a Markdown table")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.cases if name not in CASES]:
        parser.error(f"no case is named {unknown[0]}; the cases are {', '.join(CASES)}")
    return arguments


def main():
    """Return 1 if oddsmith failed a case or missed its gap."""
    arguments = parse_arguments()
    if arguments.data:
        os.environ[DATA_VARIABLE] = arguments.data
    results = {}
    for name in arguments.cases or CASES:
        case = CASES[name]
        print(f"\n{name}: {case.title}", flush=True)
        try:
            if arguments.command == "tune":
                tune.tune(case, arguments.peer)
            else:
                field = "all" if arguments.all else "stored" if arguments.ours else "close"
                results[case] = race.race(case, field, arguments.save)
                print(race.text_table(results[case]), flush=True)
        except FileNotFoundError as error:
            print(f"  skipped: {error}")
    if results and arguments.markdown:
        print(f"\n{race.markdown_table(results)}")
    return int(any(ours.note for ours, *_ in results.values()))


if __name__ == "__main__":
    sys.exit(main())
