#!/usr/bin/env python3
"""Time the text formats on local files, and what the checks of a file cost when it is clean.

Reading goes into a blackhole. Writing reads CSV first, on both engines. Flink cannot write compressed text, so there it
writes plain text; and it reads zstd only with a jar that it does not ship, so there it reads gzip.
"""

import gzip
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import harness
import numpy as np
import polars as pl
import pyarrow as pa

from tailrace.common.connectors import Subtask, source_of
from tailrace.common.formats import PADDING, Block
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
                rival = "Flink" if compression == "none" else "Flink, plain" if writes else "Flink, gzip"
                name, mine = f"{case}, {'writing' if writes else 'reading'}", seconds(ours, case, writes)
                yield harness.Result(name, args.rows, mine, theirs and seconds(theirs, case, writes), rival)


def cost_of_checks(folder: Path, format_name: str) -> float:
    """The time of the whole reader over that of bare parsing: blocks straight into the decoder, with no look at the
    file's start. The checks that are part of the one parsing pass cannot be left out, and count as parsing."""
    row = bind_type(parse_type(f"ROW<{harness.COLUMNS}>"))
    options = {"connector": "filesystem", "path": str(folder), "format": format_name}
    source = source_of(TableSpec("t", tuple(map(Field, row.names, row.children)), tuple(options.items())), {})
    columns = range(len(row.names))

    def checked() -> None:
        for split in source.splits(1):
            reader = source.open(split, None, columns, Subtask("", 0, 0, 0, 1, lambda: 0))
            while not reader.finished:
                reader.read(small=False)

    def bare() -> None:
        for path in folder.iterdir():
            decoder, offset, end = source.files.codec.decoder(columns, Counter()), 0, path.stat().st_size
            with path.open("rb", buffering=0) as file:
                while offset < end:
                    data = np.empty((4 << 20) + PADDING, np.uint8)
                    file.seek(offset)
                    size = file.readinto(data[:-PADDING])
                    offset += decoder.decode(Block(data, size, offset + size == end, 1)).size

    def seconds(run) -> float:
        start = time.process_time()
        run()
        return time.process_time() - start

    return statistics.median(seconds(checked) / seconds(bare) for _ in range(5))


def main() -> None:
    args = harness.parser(__doc__, rows=4_000_000).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        small, full = write_data(Path(folder, "small"), args.rows // 10), write_data(Path(folder, "full"), args.rows)
        harness.print_table(results(args, small, full))
        print()
        for name in ("csv", "json"):
            print(f"The checks add {cost_of_checks(full / name, name) - 1:+.0%} to parsing clean {name}.")


if __name__ == "__main__":
    main()
