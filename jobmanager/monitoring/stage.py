"""A vertex as the rules see it: its figures, and a little of their past."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from tailrace.common import wording
from tailrace.common.observations import Figures, Laggard, SourceSample, TaskSample, VertexReport
from tailrace.common.plan.node import Op
from tailrace.common.plan.streams import StreamOp
from tailrace.common.plan.tables import Scan
from tailrace.jobmanager.monitoring.figures import together

_SIZES_KEPT = 32


@dataclass(eq=False)
class Stage:
    number: int
    op: Op
    names: list[str]
    """Those of its columns."""
    report: VertexReport
    inputs: list[Stage]
    samples: list[TaskSample] = field(default_factory=list)
    still_ms: int = 0
    """How long its watermark has not moved."""
    quiet_ms: int = 0
    """How long it has emitted no row."""
    first_watermark: tuple[int, int] | None = None
    """The age of the attempt when it first had one, and its value."""
    sizes: list[tuple[int, int]] = field(default_factory=list)
    """Ages, about evenly spaced over the whole attempt, and the entries of its state at each."""
    _age_ms: int = 0

    @property
    def figures(self) -> Figures:
        return self.report.figures

    @property
    def label(self) -> str:
        """For the middle of a sentence."""
        if isinstance(self.op, Scan):
            return f"the table `{self.op.table.name}`"
        place = f" at {self.report.at}" if self.report.at and not isinstance(self.op, StreamOp) else ""
        return f"the operator `{self.report.name}`{place}"

    @property
    def reading(self) -> list[SourceSample]:
        return [sample.source for sample in self.samples if sample.source]

    @property
    def laggard(self) -> Laggard | None:
        laggards = (each.laggard for each in self.reading if each.laggard)
        return min(laggards, key=lambda each: (each.watermark, -each.quiet_ms), default=None)

    def moment(self, time_ms: int) -> str:
        return wording.moment(time_ms, self.report.time_zone)

    def upstream(self) -> Iterator[Stage]:
        """Itself, and all that feed it."""
        seen, waiting = {self}, [self]
        while waiting:
            yield (stage := waiting.pop())
            waiting += (each for each in dict.fromkeys(stage.inputs) if each not in seen)
            seen.update(stage.inputs)

    def update(self, samples: list[TaskSample], subtasks: Sequence[Figures], age_ms: int, bounded: bool) -> None:
        before, now, passed_ms = self.figures, together(subtasks), age_ms - self._age_ms
        self.samples, self._age_ms = samples, age_ms
        self.still_ms = self.still_ms + passed_ms if now.watermark_ms == before.watermark_ms else 0
        self.quiet_ms = self.quiet_ms + passed_ms if now.rows_out == before.rows_out else 0
        if self.first_watermark is None and now.watermark_ms is not None:
            self.first_watermark = age_ms, now.watermark_ms
        self._note_size(age_ms, now.state_entries)

        counters = Counter[str]()
        for sample in samples:
            counters.update(sample.counters)
        laggard = self.laggard if isinstance(self.op, Scan) and self.op.watermark else None
        self.report = replace(
            self.report,
            figures=now,
            subtasks=list(subtasks),
            counters=dict(counters),
            progress=share_read([self]) if bounded and not self.inputs else None,
            held_back_by=laggard.name if laggard else "",
        )

    def _note_size(self, age_ms: int, entries: int) -> None:
        if not self.sizes or age_ms - self.sizes[-1][0] >= 2 * age_ms // _SIZES_KEPT:
            self.sizes.append((age_ms, entries))
        if len(self.sizes) > _SIZES_KEPT:
            del self.sizes[1 : _SIZES_KEPT // 2 : 2]


def share_read(sources: Sequence[Stage]) -> float:
    if all(source.figures.ended for source in sources):
        return 1.0
    reading = [each for source in sources for each in source.reading]
    return min(sum(each.read for each in reading) / (sum(each.size for each in reading) or 1), 1.0)
