#!/usr/bin/env python3
"""Turn two outputs of bench.py into a Markdown table. The exit status is 1 if digests differ or a query is missing."""

import argparse
import json
import statistics
import sys
from pathlib import Path
from typing import Any

Results = dict[str, dict[str, Any]]


def read(path: Path) -> Results:
    """Lines for one query are merged, so a file may hold both a timed run and one with --digest."""
    results: Results = {}
    for line in path.read_text().splitlines():
        if line.startswith("{"):  # The JVM may print warnings among them.
            entry = json.loads(line)
            results.setdefault(entry["query"], {}).update(entry)
    return results


def pairs(flink: Results, tailrace: Results, key: str) -> dict[str, tuple[Any, Any]]:
    return {
        name: (flink[name][key], tailrace[name][key])
        for name in flink
        if key in flink[name] and key in tailrace.get(name, {})
    }


def print_times(times: dict[str, tuple[float, float]]) -> None:
    print("| Query | Flink (s) | tailrace (s) | Ratio |\n| --- | ---: | ---: | ---: |")
    for name, (flink, tailrace) in times.items():
        print(f"| {name} | {flink:.2f} | {tailrace:.2f} | {flink / tailrace:.1f} |")
    mean = statistics.geometric_mean(flink / tailrace for flink, tailrace in times.values())
    print(f"| geometric mean of {len(times)} | | | **{mean:.1f}** |\n")


def print_digests(digests: dict[str, tuple[str, str]], rows: dict[str, tuple[int, int]]) -> None:
    print("| Query | Flink's rows | tailrace's rows | Results |\n| --- | ---: | ---: | --- |")
    for name, (flink, tailrace) in digests.items():
        print(f"| {name} | {rows[name][0]:,} | {rows[name][1]:,} | {'agree' if flink == tailrace else 'DIFFER'} |")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flink", type=Path)
    parser.add_argument("tailrace", type=Path)
    args = parser.parse_args()
    flink, tailrace = read(args.flink), read(args.tailrace)
    if times := pairs(flink, tailrace, "seconds"):
        print_times(times)
    if digests := pairs(flink, tailrace, "digest"):
        print_digests(digests, pairs(flink, tailrace, "rows"))
    if missing := [name for name in flink | tailrace if name not in times and name not in digests]:
        print(f"Not measured on both engines: {', '.join(missing)}.")
    sys.exit(1 if missing or any(one != other for one, other in digests.values()) else 0)


if __name__ == "__main__":
    main()
