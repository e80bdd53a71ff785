"""How a stream gets its timestamps and watermarks."""

from __future__ import annotations

import datetime
import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tailrace.common.arrays import INT64_MAX, INT64_MIN
from tailrace.common.errors import DataError, SqlError
from tailrace.common.streaming.conforming import instant_of
from tailrace.common.time import Instant, Length, millis


class TimestampAssigner(ABC):
    @abstractmethod
    def extract_timestamp(self, value: Any, record_timestamp: int) -> int:
        """The record's time in milliseconds since 1970. `record_timestamp` is the one it had, or else -2**63."""


def timestamp_of(time: Any) -> int:
    if isinstance(time, datetime.datetime | Instant):
        return (time if isinstance(time, Instant) else instant_of(time)).to_epoch_milli()
    if isinstance(time, int | float | np.number) and INT64_MIN <= time <= INT64_MAX:
        return math.floor(time)
    raise DataError(f"The timestamp is {time!r}, where milliseconds since 1970 are wanted.")


class Watermark(NamedTuple):
    timestamp: int

    def get_timestamp(self) -> int:
        return self.timestamp


class WatermarkOutput:
    def __init__(self) -> None:
        self.watermark = INT64_MIN
        self.idle = False

    def emit_watermark(self, watermark: Watermark | int) -> None:
        """Promise that no record with this time or an earlier one will follow. It never goes back."""
        time_ms = int(watermark.timestamp if isinstance(watermark, Watermark) else watermark)
        if time_ms > self.watermark:
            self.watermark, self.idle = time_ms, False

    def mark_idle(self) -> None:
        self.idle = True

    def mark_active(self) -> None:
        self.idle = False


class WatermarkGenerator:
    def on_event(self, event: Any, event_timestamp: int, output: WatermarkOutput) -> None:
        """Called for each record. A watermark that is emitted here takes effect before the next record."""

    def on_periodic_emit(self, output: WatermarkOutput) -> None:
        """Called after each batch, and every 'pipeline.auto-watermark-interval'."""

    def on_events(self, events: list[Any], timestamps: list[int]) -> bool:
        """Take a whole batch in place of `on_event`, and say so. For a generator that emits only periodically."""
        return type(self).on_event is WatermarkGenerator.on_event


class BoundedOutOfOrdernessWatermarks(WatermarkGenerator):
    def __init__(self, max_out_of_orderness: Length) -> None:
        self._delay_ms = millis(max_out_of_orderness, "The out-of-orderness", least=0)
        self._latest = INT64_MIN

    def on_events(self, events: list[Any], timestamps: list[int]) -> bool:
        self._latest = max(self._latest, max(timestamps))
        return super().on_events(events, timestamps)

    def on_periodic_emit(self, output: WatermarkOutput) -> None:
        output.emit_watermark(self._latest - self._delay_ms - 1)


@dataclass(frozen=True)
class WatermarkStrategy:
    generator: WatermarkGenerator | Callable[[], WatermarkGenerator] | None
    assigner: TimestampAssigner | Callable[..., int] | None = None
    idle_timeout_ms: int = 0
    delay_ms: int | None = None
    """The out-of-orderness, if that is all that the generator does."""

    @staticmethod
    def for_monotonous_timestamps() -> WatermarkStrategy:
        return WatermarkStrategy.for_bounded_out_of_orderness(0)

    @staticmethod
    def for_bounded_out_of_orderness(max_out_of_orderness: Length) -> WatermarkStrategy:
        delay_ms = millis(max_out_of_orderness, "The out-of-orderness", least=0)
        return WatermarkStrategy(functools.partial(BoundedOutOfOrdernessWatermarks, delay_ms), delay_ms=delay_ms)

    @staticmethod
    def for_generator(generator: WatermarkGenerator | Callable[[], WatermarkGenerator]) -> WatermarkStrategy:
        """Each subtask gets a copy of the generator, or calls the function for one."""
        if not (isinstance(generator, WatermarkGenerator) or callable(generator)):
            raise SqlError(f"for_generator takes a WatermarkGenerator, not {generator!r}.")
        return WatermarkStrategy(generator)

    @staticmethod
    def no_watermarks() -> WatermarkStrategy:
        return WatermarkStrategy(None)

    def with_timestamp_assigner(self, timestamp_assigner: TimestampAssigner | Callable[..., int]) -> WatermarkStrategy:
        """A plain function takes the record, or the record and its earlier timestamp."""
        if not (hasattr(timestamp_assigner, "extract_timestamp") or callable(timestamp_assigner)):
            raise SqlError(f"A timestamp assigner is a TimestampAssigner or a function, not {timestamp_assigner!r}.")
        return replace(self, assigner=timestamp_assigner)

    def with_idleness(self, idle_timeout: Length) -> WatermarkStrategy:
        """A subtask that gets no record for this long stops holding the watermark back."""
        return replace(self, idle_timeout_ms=millis(idle_timeout, "The idle timeout", least=1))

    def with_watermark_alignment(
        self, watermark_group: str, max_allowed_watermark_drift: Length, update_interval: Length | None = None
    ) -> WatermarkStrategy:
        """Taken for PyFlink's sake, without effect. It would change how much is held in state, and no result."""
        return self
