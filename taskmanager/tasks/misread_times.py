"""Milliseconds that are read as seconds lie past the year 9999, and so become NULL. That deserves its own error."""

from __future__ import annotations

from tailrace.common.batch import Batch
from tailrace.common.config import Config
from tailrace.common.errors import DataError
from tailrace.common.expressions import Call, Literal, walk
from tailrace.common.functions import Program
from tailrace.common.plan.tables import Scan

_LAST_SECOND = 253_402_300_799


def refuse_misread_times(scan: Scan, read: Batch, computed: Batch, config: Config) -> None:
    if not scan.watermark or not computed.columns[scan.watermark.rowtime].null_count():
        return
    for part in walk(scan.outputs[scan.watermark.rowtime]):
        match part:
            case Call("TO_TIMESTAMP_LTZ", (seconds, Literal(0))) | Call("FROM_UNIXTIME", (seconds, *_)):
                (numbers,) = Program([seconds], scan.read_names, config)(read)
                if (numbers > _LAST_SECOND).any():
                    raise DataError(
                        f"The event times of the table `{scan.table.name}` look like milliseconds that were read as "
                        f"seconds: {numbers.max()!s} seconds is past the year 9999, so {part.name} gives no time.\n"
                        "  For milliseconds, write TO_TIMESTAMP_LTZ(value, 3)."
                    )
