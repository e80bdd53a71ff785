#!/usr/bin/env python3
"""Time the text formats on local files, and what the checks of a file cost when it is clean.

Reading goes into a blackhole. Writing reads CSV first, on both engines. Flink cannot write compressed text, so there it
writes plain text; and it reads zstd only with a jar that it does not ship, so there it reads gzip.
"""

import contextlib
import gzip
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import harness
import numpy as np
import polars as pl
import pyarrow as pa

from tailrace.common.connectors import Subtask, source_of
from tailrace.common.plan.node import Field
from tailrace.common.plan.tables import TableSpec
from tailrace.jobmanager.binder.type_names import bind_type
from tailrace.jobmanager.sql import parse_type

PACKERS = {
    "gzip": (".gz", lambda data: gzip.compress(data, 1)),
    "zstd": (".zst", lambda data: pa.compress(data, "zstd")),
}
# The folder, the format and the compression of each case.
CASES = {
    "csv": ("csv", "csv", "none"),
    "json": ("json", "json", "none"),
    "raw": ("csv", "raw", "none"),
    "debezium-json": ("debezium", "debezium-json", "none"),
    "csv in gzip": ("gzip", "csv", "gzip"),
    "csv in zstd": ("zstd", "csv", "zstd"),
}
WITHOUT_CHECKS = {
    "connectors.filesystem.reader.FileReader._begin": lambda *_: None,
    "formats.csv.decoder.require_utf8": lambda *_: None,
    "formats.csv.decoder.CsvDecoder._usable": lambda _, records, layout: np.ones(len(records.lines), bool),
    "formats.json.decoder.require_utf8": lambda *_: None,
}


def write_data(folder: Path, count: int) -> Path:
    rows = harness.make_rows(count)
    plain = harness.write_files(rows, folder / "csv")
    lines = harness.write_files(rows, folder / "json", "json")
    (folder / "debezium").mkdir()
    for path in lines.iterdir():
        changes = '{"before":null,"after":' + pl.Series(path.read_text().splitlines()) + ',"op":"c"}'
        changes.to_frame().write_csv(folder / "debezium" / path.name, include_header=False, quote_style="never")
    for name, (suffix, pack) in PACKERS.items():
        (folder / name).mkdir()
        for path in plain.iterdir():
            (folder / name / f"{path.name}{suffix}").write_bytes(pack(path.read_bytes()))
    return folder


def statements(case: str, writes: bool, data: Path, out: str, for_flink: bool) -> list[str]:
    folder, format_name, compression = CASES[case]
    columns = "line STRING" if format_name == "raw" else harness.COLUMNS
    files = {"connector": "filesystem", "format": format_name}
    if writes:
        source = files | {"path": data / "csv", "format": "raw" if format_name == "raw" else "csv"}
        sink = files | {"path": out} | ({} if for_flink else {"compression": compression})
    else:
        source = files | {"path": data / ("gzip" if for_flink and folder == "zstd" else folder)}
        sink = {"connector": "blackhole"}
    return [harness.table("a", source, columns), harness.table("b", sink, columns), "INSERT INTO b SELECT * FROM a"]


def results(args, small: Path, full: Path) -> Iterator[harness.Result]:
    def seconds(engine, case: str, writes: bool) -> float:
        with tempfile.TemporaryDirectory() as out:
            timed, warm_up = (statements(case, writes, data, out, engine is theirs) for data in (full, small))
            return engine.seconds(timed, warm_up)

    with harness.tailrace() as ours, harness.flink(args.flink_python) as theirs:
        for case, (_, _, compression) in CASES.items():
            for writes in (False, True):
                harness.bring_into_cache(full / ("csv" if writes else CASES[case][0]))
                rival = "Flink" if compression == "none" else "Flink, plain" if writes else "Flink, gzip"
                name, mine = f"{case}, {'writing' if writes else 'reading'}", seconds(ours, case, writes)
                yield harness.Result(name, args.rows, mine, theirs and seconds(theirs, case, writes), rival)


def cost_of_checks(folder: Path, format_name: str) -> float:
    """The reader's time over its time without them. Fields are counted in the one pass that finds them, though."""
    row = bind_type(parse_type(f"ROW<{harness.COLUMNS}>"))
    options = {"connector": "filesystem", "path": str(folder), "format": format_name}
    source = source_of(TableSpec("t", tuple(map(Field, row.names, row.children)), tuple(options.items())), {})
    columns = range(len(row.names))

    def seconds() -> float:
        start = time.process_time()
        for split in source.splits(1):
            reader = source.open(split, None, columns, Subtask("", 0, 0, 0, 1, lambda: 0))
            while not reader.finished:
                reader.read(small=False)
        return time.process_time() - start

    def unchecked_seconds() -> float:
        with contextlib.ExitStack() as patches:
            for name, stand_in in WITHOUT_CHECKS.items():
                patches.enter_context(mock.patch(f"tailrace.common.{name}", stand_in))
            return seconds()

    return statistics.median(seconds() / unchecked_seconds() for _ in range(5))


def main() -> None:
    args = harness.parser(__doc__, rows=3_000_000).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        small, full = write_data(Path(folder, "small"), args.rows // 10), write_data(Path(folder, "full"), args.rows)
        harness.print_table(results(args, small, full))
        print()
        for name in ("csv", "json"):
            print(f"The checks add {cost_of_checks(full / name, name) - 1:+.0%} to parsing clean {name}.")


if __name__ == "__main__":
    main()
