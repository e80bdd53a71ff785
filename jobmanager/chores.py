"""Work that may block, such as planning and storage, is kept off the thread that answers heartbeats."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TypeAlias, TypeVar

from tailrace.common.background import Background
from tailrace.jobmanager.scheduler.orders import Order

Sequel: TypeAlias = Callable[[], list[Order]]

_THREADS = 64  # They are started only as needed, and mostly wait. One job's slow store must not hold up another's.
_Result = TypeVar("_Result")


class Chores(Background[Sequel]):
    def __init__(self) -> None:
        super().__init__("chore", _THREADS)

    def run(
        self,
        work: Callable[[], _Result],
        then: Callable[[_Result], list[Order]],
        otherwise: Callable[[Exception], list[Order]],
    ) -> None:
        """`then` or `otherwise` is left for the loop to call."""

        def attempt() -> Sequel:
            try:
                return functools.partial(then, work())
            except Exception as error:
                return functools.partial(otherwise, error)

        self.submit(attempt)
