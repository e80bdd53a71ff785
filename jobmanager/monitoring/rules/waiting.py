"""Why an endless job has nothing to show yet."""

from __future__ import annotations

from collections.abc import Iterator

from tailrace.common.batch import END_OF_TIME, START_OF_TIME
from tailrace.common.config import IDLE_TIMEOUT
from tailrace.common.observations import Finding, Laggard
from tailrace.common.plan.streams import StreamWindow
from tailrace.common.plan.tables import Scan
from tailrace.common.wording import duration
from tailrace.jobmanager.monitoring.scene import Scene
from tailrace.jobmanager.monitoring.stage import Stage

PATIENCE_MS = 10_000
_LONG_WAIT_MS = 120_000


def no_input(scene: Scene) -> Iterator[Finding]:
    """Where something waits for the watermark, `held_watermarks` has more to say."""
    has_output = any(sink.figures.rows_in for sink in scene.sinks)
    if scene.graph.bounded or scene.age_ms < PATIENCE_MS or has_output or _waiting(scene):
        return
    for source in (each for each in scene.sources if not (each.figures.rows_out or each.figures.ended)):
        waiting = f" It is waiting for {laggard.name}." if (laggard := source.laggard) else ""
        yield Finding(
            "no-input",
            source.number,
            f"No row has come from {source.label} in {duration(scene.age_ms)}.{waiting}",
            "Check that rows are being written there, and that the job does not start reading after them.",
        )


def held_watermarks(scene: Scene) -> Iterator[Finding]:
    for stage in _waiting(scene):
        source = _slowest_source(stage)
        if stage.still_ms < PATIENCE_MS or source.figures.ended or source.figures.backpressure > 0.5:
            continue
        laggard = source.laggard
        if laggard and laggard.quiet_ms >= PATIENCE_MS and _others_are_ahead(stage):
            cause, remedy = _held_by(laggard, source, scene)
        elif source.quiet_ms >= PATIENCE_MS:
            cause = (
                f"No row has come from {source.label} for {duration(source.quiet_ms)}, so the watermark stands still."
            )
            remedy = "Only a later row moves it. To close windows by the clock, use processing time."
        elif source.quiet_ms < PATIENCE_MS // 2 and stage.figures.watermark_ms is None and not _leading(stage):
            cause = f"Rows come from {source.label}, but no watermark does."
            remedy = "Give the stream a watermark strategy and timestamps, with assign_timestamps_and_watermarks."
        elif source.quiet_ms < PATIENCE_MS // 2 and stage.still_ms >= 3 * PATIENCE_MS:
            cause = f"Rows come from {source.label}, but for {duration(stage.still_ms)} none has moved the watermark."
            remedy = "Check that their event times grow, and that no earlier row had a time far in the future."
        else:
            continue
        yield Finding("watermark-held", source.number, f"{cause} {_wait_of(stage)}", remedy)


def long_windows(scene: Scene) -> Iterator[Finding]:
    """All is well, but the first result is some minutes away."""
    for stage in _waiting(scene):
        watermark, due = stage.figures.watermark_ms, stage.figures.next_due_ms
        if stage.figures.rows_out or stage.still_ms >= PATIENCE_MS or not (stage.first_watermark and watermark and due):
            continue
        watched_ms, moved_ms = scene.age_ms - stage.first_watermark[0], watermark - stage.first_watermark[1]
        if (
            watched_ms >= PATIENCE_MS
            and moved_ms > 0
            and (wait_ms := (due - watermark) * watched_ms / moved_ms) > _LONG_WAIT_MS
        ):
            yield Finding(
                "long-window",
                stage.number,
                f"{_wait_of(stage)} At its present pace, that is in about {duration(wait_ms)}.",
                "For earlier results use a shorter window or watermark delay, or CUMULATE windows.",
            )


def _waiting(scene: Scene) -> list[Stage]:
    return [] if scene.graph.bounded else [stage for stage in scene.stages if stage.figures.next_due_ms is not None]


def _wait_of(stage: Stage) -> str:
    watermark, due = stage.figures.watermark_ms, stage.figures.next_due_ms
    assert due is not None
    what = "window" if isinstance(stage.op, StreamWindow) or hasattr(stage.op, "window") else "result"
    now = "there is none yet" if watermark is None else f"it is at {stage.moment(watermark)}"
    return f"The next {what} of {stage.label} is due when the watermark reaches {stage.moment(due)}, and {now}."


def _slowest_source(stage: Stage) -> Stage:
    def rank(stage: Stage) -> tuple[bool, bool, int]:
        active = (sample.watermark_out for sample in stage.samples if not sample.idle)
        return stage.figures.ended, stage.figures.idle, min(active, default=END_OF_TIME)

    while stage.inputs:
        stage = min(stage.inputs, key=rank)
    return stage


def _leading(stage: Stage) -> list[int]:
    """The watermarks of the splits and subtasks before a stage."""
    marks = [sample.watermark_out for each in stage.upstream() for sample in each.samples]
    marks += [reading.leading_watermark for each in stage.upstream() for reading in each.reading]
    return [mark for mark in marks if START_OF_TIME < mark < END_OF_TIME]


def _others_are_ahead(stage: Stage) -> bool:
    flowing = any(not each.inputs and each.quiet_ms < PATIENCE_MS // 2 for each in stage.upstream())
    return bool(marks := _leading(stage)) and (flowing or max(marks) >= (stage.figures.next_due_ms or 0))


def _held_by(laggard: Laggard, source: Stage, scene: Scene) -> tuple[str, str]:
    silence = f"no rows for {duration(laggard.quiet_ms)}" if laggard.has_given_rows else "no rows at all"
    cause = f"In {source.label}, {laggard.name} holds the watermark back: it has given {silence}."
    if not isinstance(source.op, Scan) or not source.op.watermark:
        return cause, "To go on without it, add with_idleness(Duration.of_seconds(10)) to the watermark strategy."
    if timeout_ms := IDLE_TIMEOUT.read(scene.graph.config):
        return cause, f"It will count as idle after {duration(timeout_ms)}. To wait less, lower '{IDLE_TIMEOUT.name}'."
    return cause, f"To go on without it, SET '{IDLE_TIMEOUT.name}' = '10 s'. Rows that it gives later may then be late."
