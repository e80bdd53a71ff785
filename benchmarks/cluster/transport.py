#!/usr/bin/env python3
"""What TCP with encryption costs against ipc: for bare frames, and for Nexmark queries that shuffle many rows.

Both run on loopback, so the difference is processor time, with no network to wait for.
"""

import argparse
import json
import multiprocessing
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import zmq

from tailrace.common.network import Network, bound_address, receive_headed, send

BENCH = Path(__file__).parents[1] / "nexmark/bench.py"
TAILRACE = [sys.executable, "-m", "tailrace"]
IN_FLIGHT = 4
AS_IN_A_WORKER = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(128 << 20)}


def stream(address: str, size: int, total: int) -> tuple[float, float]:
    """MB a second, and processor seconds of both ends for each GB."""
    receiver = Network("benchmark").listen(zmq.PULL, address)
    sender = Network("benchmark").connect(zmq.PUSH, bound_address(receiver))
    body, count = os.urandom(size), max(total // size, 1)
    for _ in range(IN_FLIGHT):
        send(sender, body, b"head")
    receiver.poll()
    wall, cpu = time.perf_counter(), time.process_time()
    for _ in range(count):
        receive_headed(receiver)
        send(sender, body, b"head")
    return count * size / 1e6 / (time.perf_counter() - wall), (time.process_time() - cpu) / (count * size / 1e9)


def frames(folder: str, total: int) -> None:
    print("| Message | ipc, MB/s | TCP, MB/s | ipc, CPU s/GB | TCP, CPU s/GB |\n| --- | ---: | ---: | ---: | ---: |")
    os.environ.update(AS_IN_A_WORKER)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        for size in (64 << 10, 1 << 20, 8 << 20):
            addresses = (f"ipc://{folder}/{size}", "tcp://127.0.0.1:0")
            ipc, tcp = (pool.apply(stream, (address, size, total)) for address in addresses)
            print(f"| {size >> 10:,} kB | {ipc[0]:,.0f} | {tcp[0]:,.0f} | {ipc[1]:.2f} | {tcp[1]:.2f} |")


def queries(args: argparse.Namespace, folder: str, *options: str) -> dict[str, float]:
    """The best time of each, on a cluster of two task managers. Only with --bind do they use TCP."""

    def run(*words: object) -> str:
        return subprocess.check_output(list(map(str, words)), env={**os.environ, "XDG_STATE_HOME": folder}, text=True)

    run(*TAILRACE, "cluster", "start", "--task-managers=2", "--slots=1", *options)
    try:
        bench = [sys.executable, BENCH, "tailrace", args.data, "--only", args.only, "--warm-up", args.warm_up]
        lines = "".join(run(*bench, "--set=jobmanager.rpc.address=local") for _ in range(args.runs)).splitlines()
    finally:
        run(*TAILRACE, "cluster", "stop")
    times = list(map(json.loads, lines))
    return {each["query"]: min(it["seconds"] for it in times if it["query"] == each["query"]) for each in times}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="from nexmark/generate.py")
    parser.add_argument("--warm-up", type=Path, help="a smaller data folder (default: the same)")
    parser.add_argument("--only", default="q4,q9,q17,q18,q19,q20")
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--megabytes", type=int, default=2000, help="sent for each size of message")
    args = parser.parse_args()
    args.warm_up = args.warm_up or args.data
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        frames(folder, args.megabytes * 10**6)
        ipc, tcp = queries(args, folder), queries(args, folder, f"--bind=127.0.0.1:{port}")
    print("\n| Query | ipc, s | TCP, s | TCP ÷ ipc |\n| --- | ---: | ---: | ---: |")
    for name in ipc:
        print(f"| {name} | {ipc[name]:.2f} | {tcp[name]:.2f} | {tcp[name] / ipc[name]:.2f} |")
    print(f"| geometric mean | | | {statistics.geometric_mean(tcp[name] / ipc[name] for name in ipc):.2f} |")


if __name__ == "__main__":
    main()
