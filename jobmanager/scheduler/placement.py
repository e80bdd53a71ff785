"""Which job gets which slots, and when."""

from __future__ import annotations

from collections.abc import Sequence

from tailrace.common import config as settings
from tailrace.jobmanager.scheduler.crew import Crew
from tailrace.jobmanager.scheduler.demand import shares
from tailrace.jobmanager.scheduler.execution import Execution, Phase
from tailrace.jobmanager.scheduler.orders import CheckPaths, Order
from tailrace.jobmanager.scheduler.slots import SlotPool

_STEADY_MS = 2_000
_MOVE_AGAIN_MS = 10_000


def place(jobs: Sequence[Execution], pool: SlotPool, now_ms: int) -> list[Order]:
    """A job gets all of its slots or none. Those that have run go first, and then the oldest that fits."""
    waiting = [job for job in jobs if job.phase is Phase.WAITING and not job.not_before_ms and not job.demand.checking]
    if not waiting:
        return []
    wanted = shares([job.demand for job in jobs], pool)
    # A job that is about to come back for its slots must not find them taken.
    kept = sum(
        max(wanted[job.demand] - len(job.crew.workers), 0) for job in jobs if job.is_restarting or job.demand.checking
    )
    orders: list[Order] = []
    for job in sorted(waiting, key=lambda job: not job.demand.has_run):
        demand = job.demand
        room = demand.room(pool) - kept
        count = min(wanted[demand], room + len(pool.spent))  # Those slots are about to be free.
        if room < max(count, demand.least):
            demand.fall_short(room, pool, now_ms)
            kept += count if count >= demand.least else 0
        elif unchecked := demand.unchecked(pool):
            demand.checking, demand.shortage, kept = True, "", kept + count
            orders.append(CheckPaths(job.job, unchecked))
        else:
            workers, starts = pool.acquire(job.job, count, demand.barred)
            orders += [*starts, *job.take(Crew(pool, workers))]
    return orders


class Review:
    """Looks over the jobs now and then, for those that wait too long or should be elsewhere."""

    def __init__(self) -> None:
        self._moves: dict[tuple[str, int, int], int] = {}
        """When to move, by job, attempt and the parallelism that it should have."""

    def run(self, jobs: Sequence[Execution], pool: SlotPool, now_ms: int) -> list[Order]:
        orders: list[Order] = []
        wanted, earlier, self._moves = shares([job.demand for job in jobs], pool), self._moves, {}
        for job in jobs:
            demand = job.demand
            if job.phase is Phase.WAITING and demand.is_hopeless(now_ms):
                cause = f"The job gave up waiting for {demand.shortage}.\n  Start more task managers, "
                cause += f"lower the parallelism, use `-p auto`, or raise '{settings.SLOT_TIMEOUT.name}'."
                orders += job.fail(cause, "final", now_ms)
            elif job.phase is Phase.WAITING and (shortage := demand.news()):
                orders += job.say(f"The job waits for {shortage}.")
            elif job.phase is Phase.RUNNING and demand.is_elastic:
                count = min(wanted[demand], job.graph.parallelism + demand.room(pool))
                if count != job.graph.parallelism:
                    # Task managers often come several at a time, and each move costs a restart.
                    move = (job.job, job.attempt, count)
                    self._moves[move] = earlier.get(move, now_ms + _STEADY_MS)
                    if self._moves[move] <= now_ms:
                        self._moves[move] = now_ms + _MOVE_AGAIN_MS  # Should its checkpoint fail.
                        job.move()
        return orders
