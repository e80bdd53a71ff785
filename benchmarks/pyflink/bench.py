#!/usr/bin/env python3
"""Time the programs of workloads.py on tailrace and on PyFlink in both of its modes, and print a Markdown table.

Each engine gets a process of its own, in which each program runs once on a little data and is then timed on all of it.
The exit status is 1 if a run fails or the results differ.
"""

import argparse
import datetime
import hashlib
import importlib
import json
import os
import random
import runpy
import subprocess
import sys
import sysconfig
import tempfile
import time
import traceback
from pathlib import Path
from typing import NamedTuple

ENGINES = {"tailrace": "tailrace", "process": "PyFlink, process mode", "thread": "PyFlink, thread mode"}
PARALLELISM = 2
ACCOUNTS = 1_000
WARM_UP_SHARE = 0.1


class Workload(NamedTuple):
    title: str
    rows: int
    files: int
    """One where event time matters: a subtask that read two files in turn would find the second one late."""


WORKLOADS = {
    "scalar_udf": Workload("scalar UDF", 2_000_000, PARALLELISM),
    "pandas_udf": Workload("pandas UDF", 2_000_000, PARALLELISM),
    "reduce": Workload("map, filter, key_by, reduce", 200_000, PARALLELISM),
    "process": Workload("keyed process function with state and timers", 100_000, 1),
    "window": Workload("window with an AggregateFunction", 100_000, 1),
    "collect": Workload("collect()", 5_000, PARALLELISM),
}


def write_events(folder: Path, rows: int, files: int) -> None:
    """200 events a second, in order of time, dealt to the files in turn."""
    rng, start = random.Random(1), datetime.datetime(2025, 1, 1)
    seconds = [str(start + datetime.timedelta(seconds=second)) for second in range(rows // 200 + 1)]
    lines = [
        f"{account},{amount},/page/{amount % 97},{seconds[row // 200]}.{row % 200 * 5:03}\n"
        for row, account, amount in zip(
            range(rows), rng.choices(range(ACCOUNTS), k=rows), rng.choices(range(10_000), k=rows), strict=True
        )
    ]
    folder.mkdir()
    for index in range(files):
        (folder / f"{index}.csv").write_text("".join(lines[index::files]))


def table_environment(package: str, engine: str):
    settings = {"parallelism.default": str(PARALLELISM), "table.local-time-zone": "UTC"}
    if package == "pyflink":  # At its best, as in the Nexmark benchmark.
        settings |= {
            "python.execution-mode": engine,
            "python.executable": sys.executable,
            "state.backend.type": "hashmap",
            "pipeline.object-reuse": "true",
        }
    config = importlib.import_module(f"{package}.common").Configuration()
    for key, value in settings.items():
        config.set_string(key, value)
    streams = importlib.import_module(f"{package}.datastream").StreamExecutionEnvironment
    tables = importlib.import_module(f"{package}.table").StreamTableEnvironment
    return tables.create(streams.get_execution_environment(config))


def measure(engine: str, folder: Path, names: list[str]) -> None:
    """Runs in the engine's own process, and leaves a JSON file for each workload that succeeds."""
    package = "tailrace" if engine == "tailrace" else "pyflink"
    if engine == "thread":  # The interpreter inside the JVM does not find a virtual environment by itself.
        os.environ["PYTHONPATH"] = sysconfig.get_path("purelib")
    text = Path(__file__).with_name("workloads.py").read_text()
    (script := folder / f"{package}_workloads.py").write_text(text.replace("from tailrace.", f"from {package}."))
    programs = runpy.run_path(str(script))

    def run(name: str, data: str) -> dict[str, object]:
        tables = table_environment(package, engine)
        programs["create_events"](tables, folder / data)
        start = time.perf_counter()
        result = programs[name](tables)
        seconds = time.perf_counter() - start
        return {"seconds": seconds, "digest": hashlib.sha256(repr(result).encode()).hexdigest(), "empty": not result}

    for name in names:
        try:
            run(name, f"{name}-warm-up")
            outcome = run(name, name)
        except Exception:
            traceback.print_exc()
        else:
            (folder / f"{engine}-{name}.json").write_text(json.dumps(outcome))
            print(f"{engine} {name}: {outcome['seconds']:.2f} s", file=sys.stderr)


def report(folder: Path, rows: dict[str, int], engines: list[str]) -> bool:
    """Returns whether all went well."""
    lines = [["Workload", "Rows", *(f"{ENGINES[engine]} (s)" for engine in engines), "Ratio", "Results"]]
    lines.append(["---", *["---:"] * (len(engines) + 2), "---"])
    well = True
    for name, count in rows.items():
        paths = {engine: folder / f"{engine}-{name}.json" for engine in engines}
        runs = {engine: json.loads(path.read_text()) for engine, path in paths.items() if path.exists()}
        times = [f"{runs[engine]['seconds']:.2f}" if engine in runs else "failed" for engine in engines]
        rivals = [run["seconds"] for engine, run in runs.items() if engine != "tailrace"]
        ratio = f"{min(rivals) / runs['tailrace']['seconds']:.1f}" if rivals and "tailrace" in runs else ""
        verdict = compare(list(runs.values()))
        well &= len(runs) == len(engines) and verdict in ("agree", "")
        lines.append([WORKLOADS[name].title, f"{count:,}", *times, ratio, verdict])
    print("\n".join(f"| {' | '.join(line)} |" for line in lines))
    return well


def compare(runs: list[dict[str, object]]) -> str:
    if any(run["empty"] for run in runs):
        return "EMPTY"
    if len(runs) < 2:
        return ""
    return "agree" if len({run["digest"] for run in runs}) == 1 else "DIFFER"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pyflink_python", nargs="?", help="a Python that has apache-flink installed")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the numbers of rows")
    parser.add_argument("--measure-in", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.measure_in:
        measure(args.engines[0], args.measure_in, args.workloads)
        return
    if not args.pyflink_python and args.engines != ["tailrace"]:
        parser.error("give the path of a Python that has PyFlink, or --engines tailrace")
    os.environ.setdefault("JVM_ARGS", "-Xms4g -Xmx8g -XX:+UseParallelGC")
    rows = {name: round(WORKLOADS[name].rows * args.scale) for name in args.workloads}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, count in rows.items():
            write_events(folder / name, count, WORKLOADS[name].files)
            write_events(folder / f"{name}-warm-up", round(count * WARM_UP_SHARE), WORKLOADS[name].files)
        for engine in args.engines:
            python = sys.executable if engine == "tailrace" else args.pyflink_python
            command = [python, __file__, "--measure-in", scratch, "--engines", engine, "--workloads", *rows]
            subprocess.run(command, stdout=sys.stderr, check=False)
        sys.exit(0 if report(folder, rows, args.engines) else 1)


if __name__ == "__main__":
    main()
