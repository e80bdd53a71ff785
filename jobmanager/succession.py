"""Taking up the jobs of an earlier job manager.

One that cannot be planned yet, as when its checkpoints' file system is not mounted, is tried until it is cancelled.
"""

from __future__ import annotations

from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from tailrace.common import messages
from tailrace.jobmanager.admission import Admission, Applicant
from tailrace.jobmanager.recovery import Launch
from tailrace.jobmanager.scheduler.history import Past, as_ended
from tailrace.jobmanager.scheduler.orders import Order, PathsChecked

_TRY_AGAIN_MS = 10_000


class Succession:
    def __init__(
        self,
        admission: Admission,
        accept: Callable[[Launch, PathsChecked], list[Order]],
        note: Callable[[str, str], None],
    ) -> None:
        self.jobs: dict[str, messages.JobStatus] = {}
        """Those that the scheduler does not have yet."""
        self._admission, self._accept, self._note = admission, accept, note
        self._resting: dict[str, tuple[int, bytes]] = {}
        """When to try each next, with its encoded `Submit`."""

    def add(self, status: messages.JobStatus, request: bytes) -> None:
        self.jobs[status.job] = replace(status, phase="WAITING", detail="It is being taken up.")
        self._resting[status.job] = 0, request

    def cancel(self, job: str, now_ms: int) -> Past | None:
        """None while a try is under way. The client asks again."""
        if self._resting.pop(job, None) is None:
            return None
        status = self.jobs.pop(job)
        ended = messages.Ended(job, "cancelled", "", messages.Summary(0, [], {}), status.folder)
        return Past(as_ended(status, ended, now_ms), ended)

    def tick(self, now_ms: int) -> None:
        for job in [job for job, (at_ms, _) in self._resting.items() if at_ms <= now_ms]:
            self._try(job, self._resting.pop(job)[1], now_ms)

    def _try(self, job: str, request: bytes, now_ms: int) -> None:
        def accept(launch: Launch, checked: PathsChecked) -> list[Order]:
            del self.jobs[job]
            return self._accept(launch, checked)

        def rest(rejected: messages.Rejected) -> list[Order]:
            detail = f"It cannot be taken up: {rejected.cause}\n  {rejected.fix}".strip()
            if detail != self.jobs[job].detail:
                self._note(job, detail)
            self.jobs[job] = replace(self.jobs[job], detail=detail)
            self._resting[job] = now_ms + _TRY_AGAIN_MS, request
            return []

        try:
            self._admission.begin(Applicant(msgspec.msgpack.decode(request, type=messages.Submit), accept, rest))
        except msgspec.DecodeError as error:
            rest(messages.Rejected(f"Another release stored its plan ({error}).", "Cancel it, and run it again.", ""))
