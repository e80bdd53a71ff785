"""The checkpoint coordinator. One checkpoint at a time goes through these steps, in this order:

1. COLLECTING  A barrier is injected. Every subtask stores its state, prepares its output, and acknowledges.
2. RECORDING   The metadata is appended to the job's store. From then on, a restart goes on from here.
3. COMMITTING  Sinks publish. A restart repeats this, which is harmless. A bounded job waits for its last checkpoint.
4. SETTLING    The store learns that nothing is pending, so a restart does not look for files moved away since.
5. EXPORTING   If a savepoint was asked for, the checkpoint is copied.
"""

from __future__ import annotations

import enum
from typing import Any, NamedTuple, TypeAlias

from msgspec.structs import replace

from tailrace.common import config as settings
from tailrace.common import messages
from tailrace.common.batch import END_OF_TIME
from tailrace.common.checkpoints.metadata import Checkpoint, VertexState, parcels_in
from tailrace.common.jobgraph import JobGraph
from tailrace.jobmanager.scheduler.orders import Append, Export, Peer, Stored

DEFAULT_INTERVAL_MS = 10_000
PROMPT_INTERVAL_MS = 1_000
"""The default while rows wait to be written to a server, as long as checkpoints take a tenth of the time or less."""


class Step(enum.Enum):
    IDLE = enum.auto()
    COLLECTING = enum.auto()
    RECORDING = enum.auto()
    COMMITTING = enum.auto()
    SETTLING = enum.auto()
    EXPORTING = enum.auto()


class Request(NamedTuple):
    asker: Peer
    wish: messages.TakeCheckpoint


class Concluded(NamedTuple):
    """A checkpoint has been through all its steps, or has failed."""

    request: Request | None
    error: str = ""
    savepoint: str = ""


Action: TypeAlias = messages.InjectBarrier | messages.CommitSinks | messages.Published | Append | Export | Concluded


class CheckpointCoordinator:
    """It lasts through all attempts at a job."""

    def __init__(self, job: str, graph: JobGraph, folder: str, restore: messages.Restore | None, number: int) -> None:
        self.restore = restore
        """Where the next attempt starts."""
        self.completed = number
        self.has_published = False
        self.has_touched_disk = restore is not None
        self.finished = False
        self.requests: list[Request] = []
        self.step = Step.IDLE
        self._job, self._graph, self._folder = job, graph, folder
        interval_ms = settings.CHECKPOINT_INTERVAL.read(graph.config)
        self._interval_ms = interval_ms or DEFAULT_INTERVAL_MS
        self._commits_early = bool(interval_ms) or not graph.bounded
        self._may_hurry = not (interval_ms or graph.bounded)
        self._prompt_ms = self._triggered_ms = self._collected_ms = 0
        self._output_waits = False
        self._committers: set[int] = set()
        self._left_over: dict[int, Any] = {}
        self._barrier = messages.InjectBarrier(number, last=False, pause=False)
        self._subtasks = 0
        self._next_ms = END_OF_TIME
        self._drained: set[int] = set()
        self._acknowledged: dict[int, messages.Acknowledged] = {}
        self._pending: dict[int, list[Any]] = {}
        self._serving: Request | None = None
        self._checkpoint: Checkpoint | None = None

    @property
    def uses_store(self) -> bool:
        return self.step in (Step.RECORDING, Step.SETTLING, Step.EXPORTING)

    @property
    def last_one_failed(self) -> bool:
        return self._barrier.last and self.step is Step.IDLE and not self.finished

    def unanswered(self) -> list[Request]:
        return [*filter(None, [self._serving]), *self.requests]

    def stored_pending(self) -> dict[int, list[Any]]:
        vertices = self.restore.vertices if self.restore else []
        return {number: list(vertex.pending) for number, vertex in enumerate(vertices) if vertex and vertex.pending}

    def begin_attempt(self, subtasks: int, now_ms: int) -> list[Action]:
        self._subtasks, self._next_ms, self._drained = subtasks, now_ms + self._interval_ms, set()
        self._prompt_ms, self._output_waits, self._acknowledged = now_ms + PROMPT_INTERVAL_MS, False, {}
        self.requests = self.unanswered()
        self._serving = self._checkpoint = None
        self._pending, self.step = self.stored_pending(), Step.IDLE
        self._barrier = replace(self._barrier, last=self.restore is not None and self.restore.last, pause=False)
        return self._commit() if self.restore else []

    def hurry(self) -> None:
        self._next_ms = 0

    def due_at_ms(self) -> int:
        if self.step is not Step.IDLE or self.finished:
            return END_OF_TIME
        wanted = bool(self.requests) and not self.requests[0].wish.drain
        if wanted or len(self._drained) == self._subtasks:
            return 0
        return min(self._next_ms, self._prompt_ms) if self._output_waits and self._may_hurry else self._next_ms

    def trigger(self, now_ms: int) -> list[Action]:
        if now_ms < self.due_at_ms():
            return []
        last = len(self._drained) == self._subtasks
        self._serving = self.requests.pop(0) if self.requests and (last or not self.requests[0].wish.drain) else None
        pause = self._serving is not None and self._serving.wish.then != "continue"
        self._barrier = messages.InjectBarrier(self._barrier.checkpoint + 1, last, pause, self._serving is not None)
        self.step, self._acknowledged = Step.COLLECTING, {}
        self._triggered_ms, self._output_waits = now_ms, False
        self.has_touched_disk |= not last
        return [self._barrier]

    def handle(self, event: messages.Report | Stored, now_ms: int) -> list[Action]:
        """A stale or repeated event changes nothing."""
        actions: list[Action] = []
        match event:
            case messages.Drained():
                self._drained.add(event.subtask)
            case messages.OutputWaiting():
                self._output_waits = self.has_touched_disk = True
            case messages.Acknowledged() if (
                self.step is Step.COLLECTING and event.checkpoint == self._barrier.checkpoint
            ):
                self._acknowledged[event.subtask] = event
                self._collected_ms = now_ms
                actions = self._record() if len(self._acknowledged) == self._subtasks else []
            case messages.Committed() if self.step is Step.COMMITTING:
                self._committers.discard(event.subtask)
                self._left_over |= event.left_over
                actions = [] if self._committers else [*self._announce(), *self._settle(self._left_over)]
            case Stored() if self.uses_store:
                actions = self._stored(event)
        if any(isinstance(action, Concluded) for action in actions):
            # Counted from the end, so that slow checkpoints leave time for work. Paused sources wait for a barrier.
            self._next_ms = 0 if self._barrier.pause else now_ms + self._interval_ms
            self._prompt_ms = now_ms + max(PROMPT_INTERVAL_MS, 10 * (self._collected_ms - self._triggered_ms))
        return actions

    def _record(self) -> list[Action]:
        acknowledgements = [self._acknowledged[subtask] for subtask in range(self._subtasks)]
        for acknowledgement in acknowledgements:
            for sink, prepared in acknowledgement.prepared.items():
                self._pending.setdefault(sink, []).append(prepared)
        if error := next(filter(None, (each.error for each in acknowledgements)), ""):
            return self._conclude(error)  # What was prepared stays pending, for the next checkpoint.
        vertices = [
            VertexState(
                identity, [each.tasks[number] for each in acknowledgements], list(self._pending.get(number, ()))
            )
            for number, identity in enumerate(self._graph.identities)
        ]
        config, (number, last) = self._graph.config, (self._barrier.checkpoint, self._barrier.last)
        self._checkpoint = Checkpoint(
            self._job,
            number,
            settings.KEY_GROUPS.read(config),
            vertices,
            last,
            self._graph.is_query,
            settings.PLACE_IN_SCRIPT.read(config),
        )
        if last and not (self._pending or self.restore or self._serving):
            self.completed = number
            return [*self._announce(), *self._conclude()]
        self.step, self.has_touched_disk = Step.RECORDING, True
        return [Append(self._job, self._checkpoint, publishes=self._will_commit())]

    def _stored(self, event: Stored) -> list[Action]:
        assert self._checkpoint is not None
        if self.step is Step.EXPORTING or (event.error and self.step is Step.RECORDING):
            return self._conclude(event.error, event.savepoint)
        if not event.error:
            self.completed = self._checkpoint.number
            self.restore = messages.Restore(self._folder, list(self._checkpoint.vertices), self._checkpoint.last)
        return self._commit() if self.step is Step.RECORDING else self._export()

    def _will_commit(self) -> bool:
        return bool(self._pending) and (self._commits_early or self._barrier.last)

    def _commit(self) -> list[Action]:
        if not self._will_commit():
            return [*self._announce(), *self._export()]
        assert self.restore is not None
        self.step, self.has_published = Step.COMMITTING, True
        states = {sink: state for sink in self._pending if (state := self.restore.vertices[sink])}
        watermarks = {sink: min(task.watermark for task in state.subtasks) for sink, state in states.items()}
        committers = self._subtasks if any(map(parcels_in, self._pending.values())) else 1
        self._committers, self._left_over = set(range(committers)), {}
        return [messages.CommitSinks(self._barrier.last, dict(self._pending), watermarks, committers)]

    def _announce(self) -> list[Action]:
        awaited = any(each.awaits_publication for each in self._acknowledged.values())
        return [messages.Published()] if awaited and (self._commits_early or self._barrier.last) else []

    def _settle(self, left_over: dict[int, Any]) -> list[Action]:
        self._pending = {sink: [data] for sink, data in left_over.items()}
        if self._checkpoint is None or (self._barrier.last and not self._serving):
            return self._conclude()
        vertices = [
            replace(vertex, pending=list(self._pending.get(number, ())))
            for number, vertex in enumerate(self._checkpoint.vertices)
        ]
        self.step, self._checkpoint = Step.SETTLING, replace(self._checkpoint, vertices=vertices)
        return [Append(self._job, self._checkpoint, publishes=False)]

    def _export(self) -> list[Action]:
        if self._checkpoint is None or self._serving is None or self._serving.wish.directory is None:
            return self._conclude()
        self.step = Step.EXPORTING
        return [Export(self._job, self._checkpoint, self._serving.wish.directory)]

    def _conclude(self, error: str = "", savepoint: str = "") -> list[Action]:
        self.finished = self._barrier.last and (not error or self.step is Step.EXPORTING)
        request, self._serving, self.step = self._serving, None, Step.IDLE
        return [Concluded(request, error, savepoint)]
