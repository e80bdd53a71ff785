"""The cluster's figures in Prometheus's text format."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TypeAlias, get_args

from tailrace.common.messages import JobStatus, TaskManagerStatus
from tailrace.common.observations import JobReport, Trouble, VertexReport
from tailrace.jobmanager.web.masking import masked_text

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

HELP = {
    "jobs": "Jobs in each state, including the latest that have ended.",
    "job_running": "1 if the job is running, 0 if it waits, starts or restarts.",
    "job_parallelism": "The workers that run the job.",
    "job_restarts_total": "Restarts, including those for a new parallelism.",
    "job_progress_ratio": "How much of a bounded input has been read.",
    "job_findings": "Findings of the diagnosis that hold now, by kind.",
    "job_checkpoints_total": "Checkpoints, by outcome.",
    "job_last_checkpoint_age_seconds": "How long ago the last completed checkpoint began.",
    "job_last_checkpoint_duration_seconds": "How long it took.",
    "job_last_checkpoint_size_bytes": "The size of all its state.",
    "operator_rows_in_total": "Rows taken. A restart goes back to the checkpoint's count.",
    "operator_rows_out_total": "Rows given. A restart goes back to the checkpoint's count.",
    "operator_late_rows_total": "Rows that came after their watermark.",
    "operator_busy_ratio": "The share of its worker's time that the busiest subtask takes.",
    "operator_backpressure_ratio": "The share of the time in which the worst subtask has no room for its output.",
    "operator_watermark_timestamp_seconds": "The event time that the slowest subtask has reached.",
    "operator_state_entries": "Keys, and the rows that are stored under them.",
    "operator_state_bytes": "An estimate of the state's size.",
    "operator_metric": "Users' own metrics, and connectors' counts, by name.",
    "task_manager_slots": "The workers that it may run.",
    "task_manager_free_slots": "The slots that no job uses.",
    "task_manager_cores": "The cores of its machine.",
    "task_manager_cpu_cores": "The cores that its workers keep busy.",
    "task_manager_memory_used_bytes": "The memory that its workers use.",
    "task_manager_memory_limit_bytes": "The memory that its workers may use.",
}
_STATES = ("WAITING", "STARTING", "DEPLOYING", "RUNNING", "RELEASING", "FINISHED", "STOPPED", "CANCELLED", "FAILED")
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})

_Labels: TypeAlias = dict[str, str]
_Samples: TypeAlias = Iterator[tuple[str, _Labels, float | None]]


def exposition(jobs: Sequence[tuple[JobStatus, JobReport | None]], task_managers: Sequence[TaskManagerStatus]) -> str:
    families: dict[str, list[str]] = {}
    for name, labels, value in _samples(jobs, task_managers):
        if value is not None:
            pairs = ",".join(f'{key}="{masked_text(text).translate(_ESCAPES)}"' for key, text in labels.items())
            families.setdefault(name, []).append(f"tailrace_{name}{{{pairs}}} {value}\n")
    return "".join(
        f"# HELP tailrace_{name} {HELP[name]}\n"
        f"# TYPE tailrace_{name} {'counter' if name.endswith('_total') else 'gauge'}\n{''.join(lines)}"
        for name, lines in families.items()
    )


def _samples(jobs: Sequence[tuple[JobStatus, JobReport | None]], machines: Sequence[TaskManagerStatus]) -> _Samples:
    for state, count in (dict.fromkeys(_STATES, 0) | Counter(status.phase for status, _ in jobs)).items():
        yield "jobs", {"state": state.lower()}, count
    for status, report in jobs:
        if report:  # Prometheus keeps the label `job` for itself.
            yield from _of_job(report, {"job_id": status.job, "job_name": status.name})
    for machine in machines:
        labels, load = {"task_manager": machine.name}, machine.load
        yield "task_manager_slots", labels, machine.slots
        yield "task_manager_free_slots", labels, machine.free_slots
        yield "task_manager_cores", labels, load.cores
        yield "task_manager_cpu_cores", labels, load.cpu_percent / 100
        yield "task_manager_memory_used_bytes", labels, load.used_bytes
        yield "task_manager_memory_limit_bytes", labels, load.memory_bytes


def _of_job(report: JobReport, labels: _Labels) -> _Samples:
    yield "job_running", labels, int(report.phase == "running")
    yield "job_parallelism", labels, report.parallelism
    yield "job_restarts_total", labels, report.restarts
    yield "job_progress_ratio", labels, report.progress
    for kind in get_args(Trouble):
        yield "job_findings", labels | {"kind": kind}, sum(finding.kind == kind for finding in report.findings)
    yield "job_checkpoints_total", labels | {"outcome": "completed"}, report.checkpoints.completed
    yield "job_checkpoints_total", labels | {"outcome": "failed"}, report.checkpoints.failed
    for last in [each for each in report.checkpoints.recent if each.status == "completed"][-1:]:
        yield "job_last_checkpoint_age_seconds", labels, last.age_ms / 1000
        yield "job_last_checkpoint_duration_seconds", labels, last.duration_ms / 1000
        yield "job_last_checkpoint_size_bytes", labels, last.size_bytes
    for number, vertex in enumerate(report.vertices):
        yield from _of_operator(vertex, labels | {"vertex": str(number), "operator": vertex.name})


def _of_operator(vertex: VertexReport, labels: _Labels) -> _Samples:
    if not vertex.subtasks:  # Zeros would look like counters that have begun anew.
        return
    figures = vertex.figures
    yield "operator_rows_in_total", labels, figures.rows_in
    yield "operator_rows_out_total", labels, figures.rows_out
    yield "operator_late_rows_total", labels, figures.late_rows
    yield "operator_busy_ratio", labels, figures.busy
    yield "operator_backpressure_ratio", labels, figures.backpressure
    yield "operator_watermark_timestamp_seconds", labels, figures.watermark_ms and figures.watermark_ms / 1000
    yield "operator_state_entries", labels, figures.state_entries
    yield "operator_state_bytes", labels, figures.state_bytes
    for name, count in vertex.counters.items():
        yield "operator_metric", labels | {"name": name}, count
