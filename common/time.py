"""Lengths of time, and moments."""

from __future__ import annotations

import datetime
from dataclasses import dataclass
from typing import TypeAlias

from tailrace.common.errors import SqlError

_NANOS_PER_MILLI = 1_000_000


@dataclass(frozen=True, order=True)
class Duration:
    nanos: int

    @staticmethod
    def of_nanos(nanos: int) -> Duration:
        return Duration(nanos)

    @staticmethod
    def of_millis(millis: float) -> Duration:
        return Duration(round(millis * _NANOS_PER_MILLI))

    @staticmethod
    def of_seconds(seconds: float) -> Duration:
        return Duration.of_millis(seconds * 1_000)

    @staticmethod
    def of_minutes(minutes: float) -> Duration:
        return Duration.of_seconds(minutes * 60)

    @staticmethod
    def of_hours(hours: float) -> Duration:
        return Duration.of_minutes(hours * 60)

    @staticmethod
    def of_days(days: float) -> Duration:
        return Duration.of_hours(days * 24)

    def to_milliseconds(self) -> int:
        return self.nanos // _NANOS_PER_MILLI


@dataclass(frozen=True, order=True, repr=False)
class Time:
    _milliseconds: int

    @staticmethod
    def milliseconds(milliseconds: float) -> Time:
        return Time(round(milliseconds))

    @staticmethod
    def seconds(seconds: float) -> Time:
        return Time.milliseconds(seconds * 1_000)

    @staticmethod
    def minutes(minutes: float) -> Time:
        return Time.seconds(minutes * 60)

    @staticmethod
    def hours(hours: float) -> Time:
        return Time.minutes(hours * 60)

    @staticmethod
    def days(days: float) -> Time:
        return Time.hours(days * 24)

    def to_milliseconds(self) -> int:
        return self._milliseconds

    def __repr__(self) -> str:
        return f"Time(milliseconds={self._milliseconds})"


@dataclass(frozen=True, order=True, repr=False)
class Instant:
    seconds: int
    nanos: int

    @staticmethod
    def of_epoch_milli(epoch_milli: int) -> Instant:
        seconds, millis = divmod(epoch_milli, 1_000)
        return Instant(seconds, millis * _NANOS_PER_MILLI)

    def to_epoch_milli(self) -> int:
        return self.seconds * 1_000 + self.nanos // _NANOS_PER_MILLI

    def __repr__(self) -> str:
        return f"Instant<{self.seconds}, {self.nanos}>"


Length: TypeAlias = Duration | Time | datetime.timedelta | int
"""A plain number counts milliseconds."""


def millis(length: Length, what: str, least: int | None = None) -> int:
    """`what` names the length for errors, as in "The size of a window"."""
    if isinstance(length, datetime.timedelta):
        length //= datetime.timedelta(milliseconds=1)
    elif isinstance(length, Duration | Time):
        length = length.to_milliseconds()
    if not isinstance(length, int):
        raise SqlError(f"{what} must be a length of time, but is {length!r}.", "Write it as Duration.of_seconds(5).")
    if least is not None and length < least:
        raise SqlError(f"{what} must be at least {least} ms, but is {length} ms.")
    return length
