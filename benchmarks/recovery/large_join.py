"""A join whose stored rows are three times the worker's memory limit.

    python benchmarks/recovery/large_join.py [--limit-mb 500] [--times 3]

Both inputs are stored whole. Each left row meets one right row, at the mirrored place, so the second half of the run
reads rows that were stored long before. Memory is the worker's resident set without the pages of mapped files, which
the kernel can drop; that is what the limit counts.
"""

import argparse
import contextlib
import tempfile
import threading
import time

import psutil

from tailrace.table import EnvironmentSettings, TableEnvironment

PAYLOAD_BYTES = 1000


class PeakMemory(threading.Thread):
    """Of the largest process that this one has started."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.bytes = 0

    def run(self) -> None:
        while True:
            for child in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    memory = child.memory_info()
                    self.bytes = max(self.bytes, memory.rss - getattr(memory, "shared", 0))
            time.sleep(0.05)


def join(rows: int, limit_mb: int, folder: str) -> tuple[int, ...]:
    """How many pairs there are, and how many of them have the payloads that their ids call for."""
    env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
    for key, value in {
        "parallelism.default": "1",
        "taskmanager.memory.process.size": f"{limit_mb} mb",
        "io.tmp.dirs": folder,
        "execution.checkpointing.dir": folder,
    }.items():
        env.get_config().set(key, value)
    for name in ("l", "r"):
        env.execute_sql(f"""
            CREATE TABLE {name} (id BIGINT, note STRING)
            WITH ('connector' = 'filesystem', 'path' = '{folder}/input.csv', 'format' = 'csv')""")
    query = f"""
        SELECT COUNT(*), COUNT(*) FILTER (WHERE l_id = CAST(SUBSTRING(l_note, 1, 10) AS BIGINT)
          AND r_id = CAST(SUBSTRING(r_note, 1, 10) AS BIGINT) AND CHAR_LENGTH(l_note) = {PAYLOAD_BYTES})
        FROM (SELECT id AS l_id, note AS l_note FROM l)
        JOIN (SELECT id AS r_id, {rows - 1} - id AS partner, note AS r_note FROM r) ON l_id = partner"""
    last = ()
    with env.execute_sql(query).collect() as changes:
        for change in changes:
            last = change
    return tuple(last)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--limit-mb", type=int, default=500)
    parser.add_argument("--times", type=float, default=3, help="the stored rows, as a multiple of the limit")
    parser.add_argument("--folder", default=".", help="for the input and the spilled rows; on a disk, not in memory")
    args = parser.parse_args()
    rows = int(args.times * (args.limit_mb << 20)) // (2 * PAYLOAD_BYTES) + 1
    with tempfile.TemporaryDirectory(dir=args.folder, prefix="large-join-") as folder:
        with open(f"{folder}/input.csv", "w") as file:
            file.writelines(f"{n},{f'{n:010}' * (PAYLOAD_BYTES // 10)}\n" for n in range(rows))
        (peak := PeakMemory()).start()
        began = time.perf_counter()
        pairs, right = join(rows, args.limit_mb, folder)
        seconds = time.perf_counter() - began
    print(f"time          {seconds:,.1f} s for {2 * rows:,} rows")
    print(f"stored rows   {2 * rows * PAYLOAD_BYTES >> 20:,} MB of payload")
    print(f"peak memory   {peak.bytes >> 20:,} MB, with a limit of {args.limit_mb:,} MB")
    if not rows == pairs == right:
        raise SystemExit(f"Wrong result: {pairs:,} pairs, of which {right:,} are right, where {rows:,} are expected.")
    print(f"result        all {pairs:,} pairs are right")


if __name__ == "__main__":
    main()
