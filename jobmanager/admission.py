"""The way of a submission: it is planned, its paths are checked, it is recorded, and then the scheduler gets it."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from typing import NamedTuple

from tailrace.common import messages, shared_paths
from tailrace.common.errors import SqlError, TailraceError
from tailrace.jobmanager.chores import Chores
from tailrace.jobmanager.keeper import Keeper
from tailrace.jobmanager.path_checks import PathChecks
from tailrace.jobmanager.recovery import Launch
from tailrace.jobmanager.scheduler.orders import Order, PathsChecked
from tailrace.jobmanager.scheduler.slots import SlotPool


class Applicant(NamedTuple):
    request: messages.Submit
    accept: Callable[[Launch, PathsChecked], list[Order]]
    reject: Callable[[messages.Rejected], list[Order]]


class Admission:
    def __init__(self, keeper: Keeper, checks: PathChecks, pool: SlotPool, chores: Chores) -> None:
        self.under_way: set[str] = set()
        self._keeper, self._checks, self._pool, self._chores = keeper, checks, pool, chores

    def begin(self, applicant: Applicant) -> None:
        self._chores.run(
            lambda: self._keeper.plan(applicant.request),
            lambda launch: self._check(applicant, launch),
            lambda error: applicant.reject(rejection(error)),
        )

    def _check(self, applicant: Applicant, launch: Launch) -> list[Order]:
        if launch.job in self.under_way or launch.job in self._keeper.launches:
            cause, fix = f"The job {launch.job} is still running.", "Stop it first, or start from a savepoint of it."
            return applicant.reject(messages.Rejected(cause, fix, ""))
        self.under_way.add(launch.job)
        if not launch.places or launch.request.again:
            return self._record(applicant, launch, PathsChecked(launch.job, {}, []))
        offering = [each for each in self._pool.task_managers.values() if each.usable]
        self._checks.begin(launch, offering, lambda checked: self._record(applicant, launch, checked))
        return []

    def _record(self, applicant: Applicant, launch: Launch, checked: PathsChecked) -> list[Order]:
        def accept(_: None) -> list[Order]:
            self.under_way.remove(launch.job)
            self._keeper.launches[launch.job] = launch
            return applicant.accept(launch, checked)

        def reject(error: Exception) -> list[Order]:
            self.under_way.remove(launch.job)
            launch.store.close()
            return applicant.reject(rejection(error))

        if checked.error:
            return reject(SqlError(checked.error))
        if problem := next(filter(None, checked.problems.values()), ""):
            return reject(SqlError(problem, shared_paths.ADVICE))
        if not self._keeper.must_store(launch):
            return accept(None)
        self._chores.run(lambda: self._keeper.take_on(launch), accept, reject)
        return []


def rejection(error: Exception) -> messages.Rejected:
    if isinstance(error, SqlError):
        return messages.Rejected(error.cause, error.fix, str(error.at or ""))
    if isinstance(error, TailraceError | OSError):
        return messages.Rejected(str(error), "", "")
    return messages.Rejected(f"The planner failed.\n{''.join(traceback.format_exception(error))}", "", "")
