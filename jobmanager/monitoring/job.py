"""What is known of one job, through all its attempts."""

from __future__ import annotations

from collections import deque

from tailrace.common import messages
from tailrace.common.config import JOB_NAME, Config
from tailrace.common.observations import ErrorReport, JobReport, Phase
from tailrace.jobmanager.monitoring.checkpoints import CheckpointLog
from tailrace.jobmanager.monitoring.diagnosis import Diagnosis
from tailrace.jobmanager.monitoring.scene import Scene
from tailrace.jobmanager.monitoring.silence import Silence

_ERRORS_KEPT = 10
_LONGEST_ERROR = 10_000


class JobWatch:
    def __init__(self, job: str, now_ms: int) -> None:
        self.phase: Phase = "waiting"
        self.checkpoints = CheckpointLog()
        self._job = job
        self._name = ""
        self._began_ms = now_ms
        self._attempt = 0
        self._scene: Scene | None = None
        self._diagnosis = Diagnosis()
        self._silence = Silence()
        self._workers: set[str] = set()
        """The addresses of those that it runs on."""
        self._unreleased = 0
        self._errors: deque[tuple[int, int, str]] = deque(maxlen=_ERRORS_KEPT)

    def take_name(self, config: Config) -> None:
        self._name = JOB_NAME.read(config)

    def deploy(self, order: messages.Deploy, now_ms: int) -> None:
        if order.subtask == 0:
            self.take_name(order.graph.config)
            self.phase, self._attempt, self._workers = "deploying", order.attempt, set(order.addresses)
            self._scene = Scene(order.graph, restored=order.restore is not None)
            self._diagnosis.begin_attempt()
            self.checkpoints.subtasks = order.graph.parallelism

    def start(self, now_ms: int) -> None:
        self.phase = "running"
        self._silence.begin(self.checkpoints.subtasks, now_ms)

    def hear_worker(self, report: messages.Report, now_ms: int) -> list[messages.Remark]:
        if report.attempt != self._attempt or self._scene is None:
            return []
        news = []
        match report:
            case messages.Sampled():
                self._silence.hear(report, now_ms)
                if self._scene.add(report.subtask, report.sample):
                    news = self._diagnosis.follow(self._scene)
            case messages.Acknowledged():
                self.checkpoints.acknowledge(report, now_ms)
            case messages.Failed():
                self._note_error(report.error, now_ms)
            case messages.Released():
                if self.phase == "releasing" and self._unreleased:
                    self._unreleased -= 1
                    self.phase = "releasing" if self._unreleased else "waiting"
                news = self._diagnosis.conclude(self._scene)
        return [messages.Remark(report.job, report.attempt, report.subtask, str(finding)) for finding in news]

    def lose(self, address: str, cause: str, now_ms: int) -> None:
        if address in self._workers:
            self._note_error(f"A worker died: {cause}.", now_ms)

    def release(self, now_ms: int) -> None:
        """Called for each worker that is let go."""
        self._unreleased = self._unreleased + 1 if self.phase == "releasing" else 1
        self.phase, self._workers = "releasing", set()
        self.checkpoints.abandon(now_ms)

    def end(self, ended: messages.Ended, now_ms: int) -> None:
        self.phase = ended.outcome
        self.checkpoints.abandon(now_ms)
        if ended.error:
            self._note_error(ended.error, now_ms)

    def report(self, now_ms: int) -> JobReport:
        scene = self._scene
        stalls = self._silence.findings(scene, now_ms) if scene and self.phase == "running" else []
        return JobReport(
            job=self._job,
            name=self._name,
            phase=self.phase,
            parallelism=scene.graph.parallelism if scene else 0,
            bounded=scene.graph.bounded if scene else False,
            age_ms=now_ms - self._began_ms,
            restarts=self._attempt,
            vertices=[stage.report for stage in scene.stages] if scene else [],
            progress=scene.progress if scene else None,
            checkpoints=self.checkpoints.report(now_ms),
            errors=[ErrorReport(now_ms - at_ms, attempt, text) for at_ms, attempt, text in self._errors],
            findings=stalls + self._diagnosis.findings,
        )

    def _note_error(self, text: str, now_ms: int) -> None:
        """Many subtasks may fail alike."""
        text = text[-_LONGEST_ERROR:]
        if (self._attempt, text) not in (error[1:] for error in self._errors):
            self._errors.append((now_ms, self._attempt, text))
