#!/usr/bin/env python3
"""Measure tailrace beside Flink 2.3, and print tables in Markdown. Use a quiet machine that has Java 17.

It installs Flink into an environment of its own and makes the data, both once. All suites take about an hour.
The exit status is 1 if the engines' results differ.
"""

import argparse
from pathlib import Path

from suites import checkpoints, latency, memory, queries, shapes, start
from suites.workspace import Workspace

SUITES = {
    "results": queries.results,
    "csv": queries.csv,
    "mini-batch": queries.mini_batch,
    "json": queries.json,
    "others": queries.others,
    "parallelism": queries.parallelism,
    "shapes": shapes.shapes,
    "checkpoints": checkpoints.checkpoints,
    "memory": memory.memory,
    "start": start.start,
    "latency": latency.latency,
}


def main() -> None:
    listing = "\n".join(f"  {name:12} {suite.__doc__}" for name, suite in SUITES.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"suites:\n{listing}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="all by default")
    parser.add_argument("--folder", type=Path, default=Path(__file__).with_name("work"), help="it grows to 16 GB")
    parser.add_argument("--events", type=int, default=5_000_000)
    args = parser.parse_args()
    if unknown := set(args.suites) - SUITES.keys():
        parser.error(f"there is no suite {', '.join(unknown)}")
    workspace = Workspace(args.folder.resolve(), args.events)
    for name in args.suites or SUITES:
        print(f"\n## {SUITES[name].__doc__}\n", flush=True)
        SUITES[name](workspace)


if __name__ == "__main__":
    main()
