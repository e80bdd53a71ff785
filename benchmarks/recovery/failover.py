"""How long after a worker's SIGKILL output flows again, with a given amount of state to restore.

The job counts rows by key. Its first input fills the state, and its second keeps a few of those keys changing. Those
changes are printed, so they show at once and do not wait for a checkpoint.
"""

import argparse
import statistics
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path

from running import running, workers

from tailrace.common.checkpoints import files
from tailrace.common.errors import DataError

BYTES_PER_KEY = 28  # As measured in a checkpoint.
QUIET_S = 0.1
JOB = """
SET 'execution.checkpointing.interval' = '1 s';
CREATE TABLE filling (k BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '1000000000',
  'fields.k.kind' = 'sequence', 'fields.k.start' = '1', 'fields.k.end' = '{keys}');
CREATE TABLE ticking (k BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '500',
  'fields.k.min' = '1', 'fields.k.max' = '100');
CREATE TABLE shown (k BIGINT, n BIGINT) WITH ('connector' = 'print');
INSERT INTO shown SELECT k, COUNT(*) FROM (SELECT * FROM filling UNION ALL SELECT * FROM ticking)
GROUP BY k HAVING COUNT(*) > 1;
"""


def stored_bytes(folder: Path, keys: int) -> int:
    """The size of the latest checkpoint, or 0 until it holds all keys."""
    try:
        checkpoint = files.locate(folder / "tailrace/checkpoints").checkpoint
    except (DataError, FileNotFoundError):
        return 0
    tables = [table for vertex in checkpoint.vertices for task in vertex.subtasks for table in task.tables]
    return sum(file.size for file in set(checkpoint.files())) * (sum(table.keys for table in tables) >= keys)


def until(client: subprocess.Popen[str], condition: Callable[[], float]) -> float:
    while not (result := condition()):
        workers(client)
        time.sleep(0.2)
    return result


def outage_s(client: subprocess.Popen[str], arrivals: list[float]) -> float:
    """Lines that were under way at the kill do not count: output has to flow from a new worker."""
    victim, *_ = before = workers(client)
    killed = time.time()
    victim.kill()
    started = until(client, lambda: bool(set(workers(client)) - set(before)) and time.time())
    return until(client, lambda: next((at for at in arrivals if at > started + QUIET_S), 0)) - killed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=100)
    parser.add_argument("--kills", type=int, default=5)
    parser.add_argument("--parallelism", type=int, default=2)
    args = parser.parse_args()
    keys, outages, arrivals = max(int(args.megabytes * 1e6 / BYTES_PER_KEY), 100), [], list[float]()
    with running(JOB.format(keys=keys), args.parallelism) as (client, folder):
        lines = client.stdout or ()
        threading.Thread(target=lambda: arrivals.extend(time.time() for _ in lines), daemon=True).start()
        print(f"state: {until(client, lambda: stored_bytes(folder, keys)) / 1e6:.1f} MB in {keys:,} keys")
        for kill in range(1, args.kills + 1):
            time.sleep(3)  # For another checkpoint, so that each kill meets a job that has settled.
            outages.append(outage_s(client, arrivals))
            print(f"kill {kill}: output again after {outages[-1]:.2f} s", flush=True)
    print(f"median {statistics.median(outages):.2f} s, worst {max(outages):.2f} s")


if __name__ == "__main__":
    main()
