#!/usr/bin/env python3
"""The two ends of the scale: how long a warm job of ten rows takes, and whether memory grows with the input of q0."""

import argparse
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import bench
import psutil

SETTINGS = argparse.Namespace(engine="tailrace", parallelism=2, mini_batch=False, format="csv", set=[])
TEN_ROWS = (
    f"SELECT MOD(n, 3), SUM(n) FROM (VALUES {', '.join(f'({n})' for n in range(10))}) AS t (n) GROUP BY MOD(n, 3)"
)
Q0 = "SELECT auction, bidder, price, ts, extra FROM bid"


def small_job_ms(env) -> float:
    start = time.perf_counter()
    list(env.execute_sql(TEN_ROWS).collect())
    return 1000 * (time.perf_counter() - start)


def q0_peak_mb(data: Path, times: int) -> float:
    """Of the largest process in the cluster. The input is the bids of `data`, linked this many times."""
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        (bids := Path(folder, "bid")).mkdir()
        for number, file in enumerate(sorted((data / "bid").iterdir()) * times):
            (bids / f"{number}.csv").symlink_to(file.resolve())
        job, peak = pool.submit(bench.seconds, bench.environment(SETTINGS, Path(folder)), "q0", Q0), 0
        while not job.done():
            peak = max(peak, *(each.memory_info().rss for each in psutil.Process().children(recursive=True)))
            time.sleep(0.02)
        job.result()
        return peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    env = bench.environment(SETTINGS, data)
    first, *warm = (small_job_ms(env) for _ in range(31))
    print(f"ten rows: first {first:.0f} ms, then median {statistics.median(warm):.0f} ms, worst {max(warm):.0f} ms")
    for times in (1, 10):
        print(f"q0 on {times} times the data: at most {q0_peak_mb(data, times):.0f} MB in one process")


if __name__ == "__main__":
    main()
