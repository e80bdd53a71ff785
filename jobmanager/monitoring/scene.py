"""The figures of one attempt at a job."""

from __future__ import annotations

from tailrace.common.jobgraph import JobGraph
from tailrace.common.observations import Figures, WorkerSample
from tailrace.jobmanager.monitoring.figures import WorkerTrail
from tailrace.jobmanager.monitoring.outline import outline
from tailrace.jobmanager.monitoring.stage import Stage, share_read


class Scene:
    """The stages are updated once for each round of samples, so a sample costs the same at any parallelism."""

    def __init__(self, graph: JobGraph, restored: bool) -> None:
        self.graph = graph
        self.stages: list[Stage] = []
        self.age_ms = 0
        """By the worker that was heard from least recently, so that its silence does not pass for a lack of rows."""
        self._restored = restored
        self._trails: dict[int, WorkerTrail] = {}
        self._unused_samples = self._ended_workers = 0
        ops = [vertex.op for vertex in graph.vertices]
        for number, (vertex, report) in enumerate(zip(graph.vertices, outline(graph, ops), strict=True)):
            inputs = [self.stages[edge.source] for edge in vertex.inputs]
            self.stages.append(Stage(number, ops[number], vertex.names, report, inputs))

    @property
    def sources(self) -> list[Stage]:
        return [stage for stage in self.stages if not stage.inputs]

    @property
    def sinks(self) -> list[Stage]:
        consumed = {each for stage in self.stages for each in stage.inputs}
        return [stage for stage in self.stages if stage not in consumed]

    @property
    def progress(self) -> float | None:
        return share_read(self.sources) if self.graph.bounded else None

    def add(self, subtask: int, sample: WorkerSample) -> bool:
        """Returns whether the stages have been brought up to date."""
        if subtask in self._trails:
            self._trails[subtask].add(sample)
        else:
            self._trails[subtask] = WorkerTrail(sample, self._restored)
        self._unused_samples += 1
        if has_ended := all(task.ended for task in sample.tasks):
            self._ended_workers += 1
        running = self.graph.parallelism - self._ended_workers
        return (not running if has_ended else self._unused_samples >= running) and self.refresh()

    def refresh(self) -> bool:
        """Returns whether there was anything new."""
        if not self._unused_samples:
            return False
        self._unused_samples = 0
        trails = [self._trails.get(subtask) for subtask in range(self.graph.parallelism)]
        ages = sorted(trail.latest.age_ms if trail else 0 for trail in trails)
        self.age_ms = max(self.age_ms, ages[min(self._ended_workers, len(ages) - 1)])
        for stage in self.stages:
            samples = [trail.latest.tasks[stage.number] for trail in trails if trail]
            subtasks = [trail.figures(stage.number) if trail else Figures() for trail in trails]
            stage.update(samples, subtasks, self.age_ms, self.graph.bounded)
        return True
