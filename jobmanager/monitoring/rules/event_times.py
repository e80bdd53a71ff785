"""Rows whose event times lose them, or make no sense."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from tailrace.common.observations import Finding
from tailrace.common.plan.late_rows import LATE_ROWS_TABLE, MarkLateRows
from tailrace.common.plan.streams import StreamOp
from tailrace.common.plan.table_api import AssignWatermarks
from tailrace.common.plan.tables import Scan
from tailrace.common.wording import counted, duration
from tailrace.jobmanager.monitoring.scene import Scene
from tailrace.jobmanager.monitoring.stage import Stage

_PLAUSIBLE_S = range(900_000_000, 4_200_000_000)
"""The years 1998 to 2103."""
_UNITS = (("SECOND", 1_000), ("MINUTE", 60_000), ("HOUR", 3_600_000), ("DAY", 86_400_000))
_MOST_ROWS = 0.9


def wrong_time_units(scene: Scene) -> Iterator[Finding]:
    for stage in scene.stages:
        time = max((sample.event_time for sample in stage.samples if sample.event_time is not None), default=0)
        is_table = isinstance(stage.op, Scan | AssignWatermarks)
        if time in _PLAUSIBLE_S:
            mistake, meant = "seconds that were read as milliseconds", time * 1000
            remedy = (
                "For seconds, write TO_TIMESTAMP_LTZ(value, 0)." if is_table else "Multiply the timestamps by 1000."
            )
        elif time // 1_000_000 in _PLAUSIBLE_S:
            mistake, meant = "milliseconds that were read as seconds, or microseconds as milliseconds", time // 1000
            remedy = (
                "For milliseconds, write TO_TIMESTAMP_LTZ(value, 3). Divide microseconds by 1000 first."
                if is_table
                else "Divide the timestamps by 1000."
            )
        else:
            continue
        text = (
            f"The event times of {stage.label} look like {mistake}: "
            f"one is {stage.moment(time)}, where {stage.moment(meant)} may be meant."
        )
        yield Finding("time-unit", stage.number, text, remedy)


def late_rows(scene: Scene) -> Iterator[Finding]:
    for stage in scene.stages:
        buckets = sorted(bucket for sample in stage.samples for bucket in sample.lateness.items())
        if not buckets:
            continue
        worst_ms, reached = buckets[-1][0], list(itertools.accumulate(rows for _, rows in buckets))
        usual_ms = next(ms for (ms, _), rows in zip(buckets, reached, strict=True) if rows >= _MOST_ROWS * reached[-1])
        text = (
            f"{counted(stage.figures.late_rows, 'row')} came too late for {stage.label}, "
            f"up to {duration(worst_ms)} behind the watermark."
        )
        remedy = f"{_longer_delay(stage, worst_ms)} would have kept them all."
        if 4 * usual_ms < worst_ms:
            remedy += f" {_longer_delay(stage, usual_ms)} would have kept nine in ten."
        if tables := [f"`{each.op.table}`" for each in stage.upstream() if isinstance(each.op, MarkLateRows)]:
            text += f" Late rows are written to {' and '.join(dict.fromkeys(tables))}."
        elif isinstance(stage.op, StreamOp):
            remedy += " To keep such rows, send them to a side output."
        elif any(isinstance(each.op, Scan) and each.op.changes == "append" for each in stage.upstream()):
            remedy += f" To keep such rows in another table, give theirs the option '{LATE_ROWS_TABLE.name}'."
        yield Finding("late-rows", stage.number, text, remedy)


def _longer_delay(stage: Stage, behind_ms: int) -> str:
    """A row that is level with the watermark is late too, hence one millisecond more."""
    watermarks = [
        (each.op.watermark, each.names)
        for each in stage.upstream()
        if isinstance(each.op, Scan | AssignWatermarks) and each.op.watermark
    ]
    if len(watermarks) == 1 and (delay_ms := watermarks[0][0].delay_ms) is not None:
        column = watermarks[0][1][watermarks[0][0].rowtime]
        count, unit = _rounded_up(delay_ms + behind_ms + 1)
        precision = f"({len(str(count))})" * (count > 99)
        return f"WATERMARK FOR `{column}` AS `{column}` - INTERVAL '{count}' {unit}{precision}"
    count, unit = _rounded_up(behind_ms + 1)
    return f"A watermark delay that is {counted(count, unit.lower())} longer"


def _rounded_up(ms: int) -> tuple[int, str]:
    """In the smallest unit that needs only the two digits that an INTERVAL has by default."""
    counts = [(-(-ms // length), unit) for unit, length in _UNITS]
    return next((each for each in counts if each[0] < 100), counts[-1])
