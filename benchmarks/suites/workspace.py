"""What the suites share: Flink, the data, and running `nexmark/bench.py`."""

import json
import statistics
import subprocess
import sys
import venv
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from connectors.harness import bring_into_cache

NEXMARK = Path(__file__).parents[1] / "nexmark"
FLINK = "apache-flink==2.3.0"


class Workspace:
    def __init__(self, folder: Path, events: int) -> None:
        self.folder = folder
        self.events = events

    @cached_property
    def flink_python(self) -> str:
        home = self.folder / "flink"
        if not home.exists():
            venv.create(home, with_pip=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", "--disable-pip-version-check", FLINK], check=True)
        return str(home / "bin/python")

    def python(self, engine: str) -> str:
        return self.flink_python if engine == "pyflink" else sys.executable

    def data(self, events: int = 0, kind: str = "csv", files: int = 2) -> Path:
        events = events or self.events
        folder = self.folder / f"{events}-events-in-{files}-{kind}"
        if not folder.exists():
            options = [f"--events={events}", f"--format={kind}", f"--files={files}"]
            subprocess.run([sys.executable, NEXMARK / "generate.py", draft := f"{folder}.draft", *options], check=True)
            Path(draft).rename(folder)
        return folder

    def bench(self, engine: str, *options: str, data: Path | None = None, kind: str = "csv") -> list[str]:
        """The command. Its input is brought into the page cache, or the first to run would wait for the disk."""
        bring_into_cache(data := data or self.data(kind=kind))
        inputs = [data, f"--warm-up={self.data(self.events // 10, kind)}", f"--format={kind}"]
        return list(map(str, [self.python(engine), NEXMARK / "bench.py", engine, *inputs, *options]))

    def queries(self, **by_name: str) -> str:
        """The option of `bench.py` for queries of a suite's own."""
        self.folder.mkdir(parents=True, exist_ok=True)
        (path := self.folder / "queries.sql").write_text("".join(f"-- {n}:\n{q};\n" for n, q in by_name.items()))
        return f"--queries={path}"


def parse(output: str) -> dict[str, dict]:
    entries = [json.loads(line) for line in output.splitlines() if line.startswith("{")]  # The JVM may print too.
    return {entry.pop("query"): entry for entry in entries}


def run(command: Sequence[str]) -> dict[str, dict]:
    return parse(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout)


def seconds(command: Sequence[str], runs: int = 1) -> dict[str, float]:
    return medians([run(command) for _ in range(runs)])


def medians(runs: Sequence[dict[str, dict]]) -> dict[str, float]:
    return {name: statistics.median(each[name]["seconds"] for each in runs) for name in runs[0]}


def print_table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("| " + " | ".join(head) + " |\n| --- |" + " ---: |" * (len(head) - 1))
    for row in rows:
        print(
            "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row) + " |",
            flush=True,
        )
