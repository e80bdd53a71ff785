"""What an accumulator does."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

import polars as pl

from tailrace.common.arrays import Ints, Smalls
from tailrace.common.plan.aggregation import Accumulation
from tailrace.taskmanager.state import Part


class Accumulator(Part):
    """Folds rows into slots. A row's weight is 1 to add it, -1 to take it back, and 0 to skip it."""

    skips_nulls = True
    """Rows with a NULL argument get the weight 0."""
    keeps_order = False
    """The result depends on the order in which rows arrive."""

    @abstractmethod
    def add(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> None: ...

    @abstractmethod
    def trace(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> pl.Series:
        """Like `add`, and return the result of each row's slot just after that row."""

    @abstractmethod
    def results(self, slots: Ints) -> pl.Series: ...


Factory: TypeAlias = Callable[[Accumulation, bool], Accumulator]
"""The flag says whether rows can be taken back."""

FACTORIES: dict[str, Factory] = {}
_Factory = TypeVar("_Factory", bound=Factory)


def accumulator(*names: str) -> Callable[[_Factory], _Factory]:
    def register(factory: _Factory) -> _Factory:
        FACTORIES.update(dict.fromkeys(names, factory))
        return factory

    return register
