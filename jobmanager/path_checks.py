"""Asking task managers whether they see a job's paths."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field

from tailrace.common import messages, shared_paths
from tailrace.common.batch import END_OF_TIME
from tailrace.jobmanager.chores import Chores
from tailrace.jobmanager.recovery import Launch
from tailrace.jobmanager.scheduler.orders import Order, PathsChecked, Peer, Send
from tailrace.jobmanager.scheduler.slots import TaskManager

_PATIENCE_MS = 10_000


@dataclass
class _Check:
    result: PathsChecked
    then: Callable[[PathsChecked], list[Order]]
    waiting: dict[Peer, str]
    """With their names."""
    cleanup: ExitStack = field(default_factory=ExitStack)
    deadline_ms: int = END_OF_TIME


class PathChecks:
    def __init__(self, chores: Chores, now_ms: Callable[[], int]) -> None:
        self._chores, self._now_ms = chores, now_ms
        self._checks: dict[int, _Check] = {}
        self._numbers = itertools.count()

    def begin(
        self,
        launch: Launch,
        asked: Iterable[TaskManager],
        then: Callable[[PathsChecked], list[Order]],
        lenient: bool = False,
    ) -> None:
        check = _Check(PathsChecked(launch.job, {}, []), then, {each.peer: each.name for each in asked})

        def ask(evidence: list[shared_paths.Evidence]) -> list[Order]:
            number, check.deadline_ms = next(self._numbers), self._now_ms() + _PATIENCE_MS
            self._checks[number] = check
            return [Send(peer, messages.Look(number, evidence)) for peer in check.waiting]

        def give_up(error: Exception) -> list[Order]:
            check.result, check.waiting = check.result._replace(error=str(error)), {}
            self._end(check)
            return []

        self._chores.run(lambda: shared_paths.gather(launch.places, check.cleanup, lenient), ask, give_up)

    def hear(self, sender: Peer, answer: messages.Looked) -> None:
        if (check := self._checks.get(answer.check)) and sender in check.waiting:
            name = check.waiting.pop(sender)
            check.result.problems[sender] = answer.problem and f"The task manager {name} {answer.problem}."

    def miss(self, peer: Peer) -> None:
        for check in self._checks.values():
            check.waiting.pop(peer, None)

    def due_at_ms(self) -> int:
        return min((check.deadline_ms if check.waiting else 0 for check in self._checks.values()), default=END_OF_TIME)

    def tick(self) -> None:
        for number, check in list(self._checks.items()):
            if not check.waiting or check.deadline_ms <= self._now_ms():
                self._end(self._checks.pop(number))

    def _end(self, check: _Check) -> None:
        def conclude(_: object) -> list[Order]:
            return check.then(check.result._replace(silent=list(check.waiting)))

        self._chores.run(check.cleanup.close, conclude, conclude)
