#!/usr/bin/env python3
"""How long a wide job takes to start on a standing cluster over TCP, and whether its result is right."""

import argparse
import time

from parts import Parts, wait_until

KEYS = 1000


def run(parts: Parts, parallelism: int, rows: int) -> tuple[float, float, bool]:
    env = parts.environment({"parallelism.default": str(parallelism), "execution.runtime-mode": "batch"})
    env.execute_sql(f"""
        CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '1000000000',
          'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '{rows - 1}')""")
    began = time.monotonic()
    result = env.execute_sql(f"SELECT MOD(n, {KEYS}), SUM(n) FROM numbers GROUP BY MOD(n, {KEYS})")
    wait_until(lambda: parts.client.jobs()[-1].phase not in ("WAITING", "STARTING", "DEPLOYING"))
    started = time.monotonic()
    found = sorted((row[0], row[1]) for row in result.collect())
    ended = time.monotonic()
    return started - began, ended - began, found == [(key, sum(range(key, rows, KEYS))) for key in range(KEYS)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task-managers", type=int, default=4)
    parser.add_argument("--slots", type=int, default=8, help="of each")
    parser.add_argument("--rows", type=int, default=10_000_000)
    args = parser.parse_args()
    parallelism = args.task_managers * args.slots
    with Parts() as parts:
        parts.add_task_managers(args.task_managers, args.slots)
        runs = {name: run(parts, parallelism, args.rows) for name in ("to be started", "already there")}
    print(f"Parallelism {parallelism} on {args.task_managers} task managers, {args.rows:,} rows\n")
    print("| Workers | Running after | Finished after | Result |\n| --- | --- | --- | --- |")
    for name, (started_s, ended_s, right) in runs.items():
        print(f"| {name} | {started_s:.2f} s | {ended_s:.2f} s | {'right' if right else 'WRONG'} |")
    raise SystemExit(not all(right for *_, right in runs.values()))


if __name__ == "__main__":
    main()
