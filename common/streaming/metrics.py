"""A function's own metrics. They join the job's counters, which are summed over the subtasks."""

from __future__ import annotations

import collections
from collections.abc import Callable
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Counter:
    _counters: collections.Counter[str]
    _name: str

    def inc(self, n: int = 1) -> None:
        self._counters[self._name] += n

    def dec(self, n: int = 1) -> None:
        self.inc(-n)

    def get_count(self) -> int:
        return self._counters[self._name]


class Meter(Counter):
    def mark_event(self, value: int = 1) -> None:
        self.inc(value)


@dataclass(frozen=True)
class Distribution:
    _count: Counter
    _sum: Counter

    def update(self, value: int) -> None:
        self._count.inc()
        self._sum.inc(int(value))


@dataclass(frozen=True)
class MetricGroup:
    _counters: collections.Counter[str]
    _gauges: dict[str, Callable[[], int]] = field(default_factory=dict)
    _prefix: str = ""

    def add_group(self, name: str, extra: str | None = None) -> MetricGroup:
        return replace(self, _prefix=f"{self._prefix}{name}." + (f"{extra}." if extra else ""))

    def counter(self, name: str) -> Counter:
        return Counter(self._counters, self._prefix + name)

    def meter(self, name: str, time_span_in_seconds: int = 60) -> Meter:
        return Meter(self._counters, self._prefix + name)

    def distribution(self, name: str) -> Distribution:
        return Distribution(self.counter(f"{name}.count"), self.counter(f"{name}.sum"))

    def gauge(self, name: str, obj: Callable[[], int]) -> None:
        """`obj` is read when the function is closed."""
        self._gauges[self._prefix + name] = obj

    def read_gauges(self) -> None:
        for name, read in self._gauges.items():
            self._counters[name] = int(read())
