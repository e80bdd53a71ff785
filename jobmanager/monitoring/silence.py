"""Noticing a worker that is stuck. The rules cannot, since they run only when samples come."""

from __future__ import annotations

from tailrace.common import messages
from tailrace.common.observations import Finding
from tailrace.common.wording import duration
from tailrace.jobmanager.monitoring.scene import Scene

_PATIENCE_MS = 15_000
_PATIENCE_PER_TASK_MS = 5
"""A large job samples less often."""


class Silence:
    def __init__(self) -> None:
        self._heard_ms: dict[int, int] = {}
        """By subtask, of those that have not ended."""

    def begin(self, parallelism: int, now_ms: int) -> None:
        self._heard_ms = dict.fromkeys(range(parallelism), now_ms)

    def hear(self, sampled: messages.Sampled, now_ms: int) -> None:
        self._heard_ms[sampled.subtask] = now_ms
        if all(task.ended for task in sampled.sample.tasks):
            del self._heard_ms[sampled.subtask]

    def findings(self, scene: Scene, now_ms: int) -> list[Finding]:
        subtask, heard_ms = min(self._heard_ms.items(), key=lambda each: each[1], default=(0, now_ms))
        if now_ms - heard_ms < _PATIENCE_MS + _PATIENCE_PER_TASK_MS * scene.graph.parallelism * len(scene.stages):
            return []
        callers = [stage for stage in scene.stages if stage.report.name.startswith("call ")]
        suspect = max(callers or scene.stages, key=lambda stage: stage.figures.busy)
        text = (
            f"The worker of subtask {subtask} has not reported for {duration(now_ms - heard_ms)}, so its figures are "
            "old. It is probably still at one batch of rows."
        )
        remedy = f"Look for code that is slow or blocks, perhaps in {suspect.label}, and at the machine's load."
        return [Finding("stalled", suspect.number, text, remedy)]
