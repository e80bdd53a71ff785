"""How many slots a job wants, and on which task managers it can run."""

from __future__ import annotations

from collections.abc import Sequence

from tailrace.common import config as settings
from tailrace.common.batch import END_OF_TIME
from tailrace.jobmanager.recovery import Launch
from tailrace.jobmanager.scheduler.orders import PathsChecked, Peer
from tailrace.jobmanager.scheduler.slots import SlotPool


class Demand:
    def __init__(self, launch: Launch) -> None:
        config = launch.graph.config
        self.least = self.most = launch.graph.parallelism
        if launch.elastic:
            self.most = settings.KEY_GROUPS.read(config)
        self.has_run = launch.request.again
        self.holding = False
        self.shortage = ""
        """What it waits for, in words."""
        self.checking = False
        self._said = ""
        self._timeout_ms = settings.SLOT_TIMEOUT.read(config)
        self._give_up_at_ms = END_OF_TIME
        self._has_paths = bool(launch.places)
        self._cleared: set[Peer] = set()
        self.barred: set[Peer] = set()

    @property
    def is_elastic(self) -> bool:
        return self.least < self.most

    def room(self, pool: SlotPool) -> int:
        return pool.free - sum(each.free for each in pool.among(self.barred))

    def unchecked(self, pool: SlotPool) -> list[Peer]:
        offering = (peer for peer, each in pool.task_managers.items() if each.free) if self._has_paths else ()
        return [peer for peer in offering if peer not in self._cleared and peer not in self.barred]

    def learn(self, checked: PathsChecked) -> None:
        self.checking = False
        self.barred.update(checked.silent)
        for peer, problem in checked.problems.items():
            (self.barred if problem else self._cleared).add(peer)

    def fall_short(self, room: int, pool: SlotPool, now_ms: int) -> None:
        self._give_up_at_ms = min(self._give_up_at_ms, now_ms + self._timeout_ms)
        supply = f"{max(room, 0)} of the cluster's {pool.usable} {'is' if room == 1 else 'are'} free for it"
        if not pool.usable:
            supply = "no task manager offers any"
        self.shortage = f"{self.least} slot{'s' * (self.least > 1)}: {supply}"

    def meet(self) -> None:
        self.holding, self.shortage, self._said = True, "", ""

    def news(self) -> str:
        """The shortage, if it has not been told yet."""
        said, self._said = self._said, self.shortage
        return self.shortage if self.shortage != said else ""

    def is_hopeless(self, now_ms: int) -> bool:
        return bool(self.shortage) and not self.has_run and now_ms >= self._give_up_at_ms


def shares(demands: Sequence[Demand], pool: SlotPool) -> dict[Demand, int]:
    """The elastic jobs split what the others leave, and make way for one that waits if that lets it start."""
    placed = [each for each in demands if each.holding]
    spare = pool.usable - sum(each.least for each in placed)
    for each in demands:
        if not each.holding and each.least <= spare:
            placed.append(each)
            spare -= each.least
    elastic = sorted((each for each in placed if each.is_elastic), key=lambda each: each.most - each.least)
    result = {each: each.least for each in demands}
    for number, each in enumerate(elastic):
        in_reach = pool.usable - sum(barred.usable for barred in pool.among(each.barred))
        extra = max(min(spare // (len(elastic) - number), min(each.most, in_reach) - each.least), 0)
        result[each], spare = each.least + extra, spare - extra
    return result
