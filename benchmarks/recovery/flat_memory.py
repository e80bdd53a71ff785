"""The memory of a windowed job's workers over time. Its keys never come again, so any that are kept show as growth."""

import argparse
import time

from running import running, workers

JOB = """
CREATE TABLE events (
  n BIGINT, amount INT, ts AS TO_TIMESTAMP_LTZ(n * 1000 / {rate}, 3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND
) WITH ('connector' = 'datagen', 'rows-per-second' = '{rate}',
  'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '1000000000000');
CREATE TABLE totals (k BIGINT, total BIGINT, amounts BIGINT) WITH ('connector' = 'blackhole');
INSERT INTO totals SELECT n / 10, SUM(CAST(amount AS BIGINT)), COUNT(DISTINCT amount)
FROM HOP(TABLE events, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND)
GROUP BY n / 10, window_start, window_end;
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--every", type=float, default=30, help="seconds between samples")
    parser.add_argument("--rate", type=int, default=100_000, help="rows each second")
    parser.add_argument("--parallelism", type=int, default=2)
    args = parser.parse_args()
    totals = []
    with running(JOB.format(rate=args.rate), args.parallelism) as (client, _):
        for sample in range(1, max(round(args.minutes * 60 / args.every), 1) + 1):
            time.sleep(args.every)
            sizes = [worker.memory_info().rss / 1e6 for worker in workers(client)]
            totals.append(sum(sizes))
            print(f"{sample * args.every:5.0f} s  " + "  ".join(f"{size:5.0f} MB" for size in sizes), flush=True)
    middle = totals[(len(totals) - 1) // 2]
    print(f"all workers: {middle:.0f} MB halfway, {totals[-1]:.0f} MB at the end, {max(totals):.0f} MB at most")


if __name__ == "__main__":
    main()
