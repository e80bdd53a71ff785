"""Adding up what the subtasks have counted."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from tailrace.common import messages
from tailrace.common.checkpoints.metadata import Metrics
from tailrace.common.jobgraph import JobGraph
from tailrace.common.plan.tables import Write


def summarise(
    graph: JobGraph, restore: messages.Restore | None, by_worker: Sequence[Sequence[Metrics]]
) -> messages.Summary:
    """From the workers' figures, which include what they were restored with; or if any lack, from the checkpoint's."""
    by_vertex: Sequence[Sequence[Metrics]] = list(zip(*filter(None, by_worker), strict=True))
    if restore and sum(map(bool, by_worker)) < graph.parallelism:
        by_vertex = [[task.metrics for task in vertex.subtasks] if vertex else [] for vertex in restore.vertices]
    consumed = {edge.source for vertex in graph.vertices for edge in vertex.inputs}
    rows_in, rows_by_sink, counters = 0, [], Counter[str]()
    for number, subtasks in enumerate(by_vertex):
        if not graph.vertices[number].inputs:
            rows_in += sum(metrics.rows_out for metrics in subtasks)
        if number not in consumed and not (isinstance(op := graph.vertices[number].op, Write) and op.for_late_rows):
            rows_by_sink.append(sum(metrics.rows_in for metrics in subtasks))
        for metrics in subtasks:
            counters.update(metrics.counters)
    return messages.Summary(rows_in, rows_by_sink, dict(counters))
