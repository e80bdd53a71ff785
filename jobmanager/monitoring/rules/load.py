"""Where the time and the memory go."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterator

from tailrace.common import wording
from tailrace.common.config import PARALLELISM, STATE_TTL
from tailrace.common.observations import Finding
from tailrace.common.plan.streams import StreamOp, StreamProcess, StreamReduce
from tailrace.jobmanager.monitoring.scene import Scene
from tailrace.jobmanager.monitoring.stage import Stage

_SATURATED = 0.75
_FAST_ROWS_PER_S = 100_000
_HOT_ROWS = 10_000
_HOT_LOAD = 1.4
"""How many times its fair share of the rows a subtask must have."""
_HOT_LEAD = 3
"""How many times the rows of the next key a hot key must have."""
_GROWS_FOR_MS = 60_000
_LARGE_STATE = 10_000


def bottlenecks(scene: Scene) -> Iterator[Finding]:
    """A source may take all the time, and so may anything in a bounded job that is fast: it just runs flat out."""
    for stage in (stage for stage in scene.stages if stage.inputs and not stage.figures.ended):
        figures = stage.figures
        is_fast = scene.graph.bounded and figures.rows_in_per_s >= _FAST_ROWS_PER_S
        if figures.busy >= _SATURATED and not is_fast and not _keeps_up(stage):
            text = (
                f"The bottleneck is {stage.label}: it is busy {figures.busy:.0%} of the time, "
                f"with {figures.rows_in_per_s:,.0f} rows a second."
            )
            yield Finding("bottleneck", stage.number, text, _relief(stage))
        elif figures.backpressure >= _SATURATED and stage in scene.sinks:
            text = f"The job waits {figures.backpressure:.0%} of the time for its client to take the results."
            yield Finding("slow-reader", stage.number, text, "Read the results faster, or write them to a table.")


def _keeps_up(stage: Stage) -> bool:
    """A lookup join always has a query under way, for the rows that came during the last one."""
    holds_back = any(each.figures.backpressure for each in stage.inputs)
    return _mostly_waits(stage) and stage.figures.rows_in_per_s > 0 and not holds_back


def _mostly_waits(stage: Stage) -> bool:
    return 2 * sum(sample.waiting_ms for sample in stage.samples) > sum(sample.busy_ms for sample in stage.samples)


def _relief(stage: Stage) -> str:
    if _mostly_waits(stage):
        return "It mostly waits for its server. See what slows that down."
    subtasks = stage.report.subtasks
    if len(subtasks) > 1 and 2 * max(each.rows_in for each in subtasks) > 1.8 * stage.figures.rows_in:
        return "One subtask has nearly all its rows, so more workers will not help: it needs more keys or partitions."
    return f"Make it cheaper, filter rows out before it, or raise '{PARALLELISM.name}'."


def hot_keys(scene: Scene) -> Iterator[Finding]:
    for stage in scene.stages:
        rates, total = [each.rows_in_per_s for each in stage.report.subtasks], stage.figures.rows_in_per_s
        if stage.figures.rows_in < _HOT_ROWS or not total or len(stage.samples) < len(rates):
            continue
        busiest = rates.index(max(rates))
        key = stage.samples[busiest].hot_key
        if key is None or rates[busiest] < _HOT_LOAD * total / len(rates):
            continue
        rivals = [
            rate * sample.hot_key.share
            for subtask, (rate, sample) in enumerate(zip(rates, stage.samples, strict=True))
            if sample.hot_key and subtask != busiest
        ]
        if rates[busiest] * key.share >= _HOT_LEAD * max([rates[busiest] * key.next_share, *rivals]):
            yield Finding(
                "hot-key",
                stage.number,
                f"The key {key.text} is hot: it has about {key.share * rates[busiest] / total:.0%} of the rows of "
                f"{stage.label}, and one worker must take them all.",
                "If it stands for a missing value, filter it out. Otherwise spread it, by adding a column to the key.",
            )


def growing_state(scene: Scene) -> Iterator[Finding]:
    """State that nothing is set to clear, and whose growth shows no sign of levelling off."""
    if scene.graph.bounded or scene.age_ms < _GROWS_FOR_MS:
        return
    for stage in scene.stages:
        figures = stage.figures
        unbounded = stage.op.grows_without_bound() or isinstance(stage.op, StreamProcess | StreamReduce)
        if not unbounded or figures.state_entries < _LARGE_STATE:
            continue
        # The first quarter is left out, since a job may begin with a backlog.
        ages = [scene.age_ms * quarter // 4 for quarter in (1, 2, 3)]
        sizes = [*(_entries_at(stage, age_ms) for age_ms in ages), figures.state_entries]
        gains = [later - earlier for earlier, later in itertools.pairwise(sizes)]
        if min(gains) > max(max(gains) / 2, figures.state_entries / 100):
            per_hour = sum(gains) * 3_600_000 // (scene.age_ms - ages[0])
            text = (
                f"The state of {stage.label} grows without bound: it has {figures.state_entries:,} entries in "
                f"{wording.size(figures.state_bytes)}, and gains about {float(f'{per_hour:.2g}'):,.0f} an hour."
            )
            remedy = (
                "Clear a key's state with a timer, or give it a StateTtlConfig."
                if isinstance(stage.op, StreamOp)
                else f"Let old keys expire with SET '{STATE_TTL.name}' = '1 h', or use a window or an interval join."
            )
            yield Finding("state-growth", stage.number, text, remedy)


def _entries_at(stage: Stage, age_ms: int) -> int:
    """Between the two nearest of the sizes that were noted."""
    after = min(max(bisect.bisect(stage.sizes, (age_ms,)), 1), len(stage.sizes) - 1)
    (start_ms, first), (end_ms, last) = stage.sizes[after - 1], stage.sizes[after]
    return first + (last - first) * (age_ms - start_ms) // max(end_ms - start_ms, 1)
