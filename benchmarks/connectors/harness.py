"""Timing the same SQL on tailrace and on Flink, for the benchmarks of formats and connectors.

    args = harness.parser(__doc__, rows=5_000_000).parse_args()
    with harness.tailrace() as ours, harness.flink(args.flink_python, jars) as theirs:
        ours.seconds(statements, warm_up=small_statements)
    harness.print_table([harness.Result("csv, reading", rows, our_seconds, their_seconds)])

Each engine lives in a process of its own, which runs this file, and stays warm between calls.
"""

import argparse
import contextlib
import importlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

COLUMNS = "id BIGINT, customer BIGINT, amount BIGINT, channel STRING, url STRING, ts TIMESTAMP(3), note STRING"
BLACKHOLE = f"CREATE TABLE blackhole ({COLUMNS}) WITH ('connector' = 'blackhole')"
SETTINGS = {"parallelism.default": "2", "table.local-time-zone": "UTC"}
FLINK_AT_ITS_BEST = {"state.backend.type": "hashmap", "pipeline.object-reuse": "true"}


def parser(description: str, rows: int) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    arguments.add_argument("--rows", type=int, default=rows)
    arguments.add_argument("--flink-python", help="a Python that has apache-flink; without it Flink is left out")
    return arguments


def make_rows(count: int):
    """A Polars frame of COLUMNS, with about 150 bytes in a row. `id` is unique."""
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)

    def words(length: int) -> pl.Series:
        letters = rng.integers(ord("a"), ord("z") + 1, (count, length), dtype=np.uint8)
        return pl.Series(letters.view(f"S{length}").ravel()).cast(pl.String)

    return pl.DataFrame(
        {
            "id": np.arange(count),
            "customer": rng.integers(0, 100_000, count),
            "amount": rng.integers(100, 10**7, count),
            "channel": pl.Series(["web", "shop", "phone", "partner"]).gather(rng.integers(0, 4, count)),
            "url": "https://www.example.com/" + words(5) + "/item.htm?query=" + words(8),
            "ts": pl.Series(1_700_000_000_000 + np.arange(count) // 10).cast(pl.Datetime("ms")),
            "note": words(40),
        }
    )


def write_files(rows, folder: Path, kind: str = "csv", files: int = 4) -> Path:
    """A frame as a folder of CSV or JSON files that both engines read."""
    folder.mkdir(parents=True)
    rows = rows.with_columns(rows["ts"].dt.strftime("%Y-%m-%d %H:%M:%S%.3f"))
    for index, part in enumerate(rows.iter_slices(-(-len(rows) // files))):
        path = folder / f"part-{index}.{kind}"
        part.write_csv(path, include_header=False) if kind == "csv" else part.write_ndjson(path)
    return folder


def bring_into_cache(folder: Path) -> None:
    """Otherwise the engine that goes first might wait for the disk."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            while file.read(1 << 20):
                pass


def table(name: str, options: Mapping[str, object], columns: str = COLUMNS) -> str:
    pairs = ", ".join(f"'{key}' = '{value}'" for key, value in options.items())
    return f"CREATE TABLE {name} ({columns}) WITH ({pairs})"


def jars(artifacts: Iterable[str], place: str = "jars") -> Iterator[Path]:
    """Fetched with `mvn` by group:name:version, when they are first needed."""
    folder = Path(os.environ.get("TAILRACE_TEST_TOOLS") or Path.home() / ".cache/tailrace-test-tools") / place
    for artifact in artifacts:
        if not (jar := folder / f"{'-'.join(artifact.split(':')[1:])}.jar").exists():
            command = ["mvn", "-q", "-B", "dependency:copy", f"-Dartifact={artifact}", f"-DoutputDirectory={folder}"]
            subprocess.run(command, check=True, stdout=sys.stderr)
        yield jar


class Engine:
    def __init__(self, process: subprocess.Popen[str], settings: Mapping[str, str]) -> None:
        self._process = process
        self._settings = settings

    def seconds(
        self, statements: Sequence[str], warm_up: Sequence[str] = (), settings: Mapping[str, str] | None = None
    ) -> float:
        """Run the statements in a new environment, and time the last, an INSERT, from its submission to its end."""
        if warm_up:
            self.seconds(warm_up, settings=settings)
        print(json.dumps([{**self._settings, **(settings or {})}, statements]), file=self._process.stdin, flush=True)
        if not (reply := self._process.stdout.readline()):
            raise SystemExit(f"The engine failed on: {statements[-1]}")
        return float(reply)


def tailrace() -> contextlib.AbstractContextManager[Engine]:
    return _engine(sys.executable, "tailrace", SETTINGS)


def flink(python: str | None, jars: Iterable[Path] = ()) -> contextlib.AbstractContextManager[Engine | None]:
    """None without a `python`. The variable JVM_ARGS sets another heap than the large one that suits Flink."""
    urls = ";".join(jar.resolve().as_uri() for jar in jars)
    settings = SETTINGS | FLINK_AT_ITS_BEST | ({"pipeline.jars": urls} if urls else {})
    return _engine(python, "pyflink", settings) if python else contextlib.nullcontext()


@contextlib.contextmanager
def _engine(python: str, package: str, settings: Mapping[str, str]) -> Iterator[Engine]:
    variables = {"JVM_ARGS": "-Xms4g -Xmx8g -XX:+UseParallelGC", **os.environ}
    command = [python, "-P", __file__, package]  # -P: the benchmarks beside this file must not hide libraries.
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=variables) as process:
        yield Engine(process, settings)


class Result(NamedTuple):
    name: str
    rows: int
    seconds: float
    rival_seconds: float | None = None
    rival: str = "Flink"


def print_table(results: Iterable[Result]) -> None:
    """In Markdown, a line as soon as each result is there."""
    print("| Case | tailrace, rows/s | Against | Its rows/s | Ratio |\n| --- | ---: | --- | ---: | ---: |")
    for name, rows, seconds, rival_seconds, rival in results:
        against = f"{rival} | {rows / rival_seconds:,.0f} | {rival_seconds / seconds:.2f}" if rival_seconds else " | | "
        print(f"| {name} | {rows / seconds:,.0f} | {against} |", flush=True)


def _serve(package: str) -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What an engine prints is no reply.
    api = importlib.import_module(f"{package}.table")
    for request in sys.stdin:
        settings, (*preparations, timed) = json.loads(request)
        if package == "pyflink" and "s3.endpoint" in settings:  # Only a real cluster gives file systems their options.
            java = importlib.import_module("pyflink.java_gateway").get_gateway().jvm.org.apache.flink
            options = java.configuration.Configuration.fromMap(settings)
            plugins = java.core.plugin.PluginUtils.createPluginManagerFromRootFolder(options)
            java.core.fs.FileSystem.initialize(options, plugins)
        env = api.TableEnvironment.create(api.EnvironmentSettings.in_streaming_mode())
        for key, value in settings.items():
            env.get_config().set(key, value)
        for statement in preparations:
            env.execute_sql(statement).wait()
        start = time.perf_counter()
        env.execute_sql(timed).wait()
        print(time.perf_counter() - start, file=replies, flush=True)


if __name__ == "__main__":
    _serve(sys.argv[1])
