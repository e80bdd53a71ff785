"""Time zones over arrays of milliseconds.

Polars cannot shift a time in a gap, refuses fixed offsets, and knows no daylight saving after 2099. So the offsets
come from `zoneinfo`, a year at a time, for the years that occur.
"""

from __future__ import annotations

import bisect
import datetime
import os
import re
import time
import zoneinfo
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from tailrace.common.errors import nearest

_Millis = NDArray[np.int64]
_DAY_MS = 86_400_000
_YEAR_MS = 365 * _DAY_MS
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_FIRST_MS, _LAST_MS = -719_160 * _DAY_MS, 2_932_894 * _DAY_MS  # Just inside the years that Python can count.


@dataclass(frozen=True)
class Zone:
    """Converts between instants and wall-clock times, both counted in milliseconds from 1970-01-01 00:00."""

    name: str
    rules: datetime.tzinfo

    @staticmethod
    @cache
    def named(name: str) -> Zone:
        if name in ("UTC", "GMT", "Z", "Etc/UTC"):
            return Zone(name, datetime.UTC)
        if fixed := re.fullmatch(r"(?:GMT|UTC)?([+-])(0?\d|1[0-8])(?::?([0-5]\d))?", name):
            offset = datetime.timedelta(hours=int(fixed[2]), minutes=int(fixed[3] or 0))
            return Zone(name, datetime.timezone(-offset if fixed[1] == "-" else offset))
        try:
            return Zone(name, zoneinfo.ZoneInfo(name))
        except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
            example = nearest(name, zoneinfo.available_timezones()) or "Europe/Berlin"
            raise ValueError(f"a time zone such as '{example}', 'UTC' or 'GMT+08:00'") from None

    @property
    def is_utc(self) -> bool:
        return self.rules == datetime.UTC

    def offsets(self, instants: _Millis) -> _Millis:
        if isinstance(self.rules, datetime.timezone):
            return np.full(len(instants), _offset_ms(self.rules, 0))
        if not len(instants):
            return instants
        instants = instants.clip(_FIRST_MS, _LAST_MS)
        earliest, latest = int(instants.min()), int(instants.max())
        first, last = earliest // _YEAR_MS, latest // _YEAR_MS
        years = range(first, last + 1) if last - first < 10 else np.unique(instants // _YEAR_MS).tolist()
        starts, offsets = np.array([change for year in years for change in _changes(self.rules, year)], np.int64).T
        if not ((earliest < starts) & (starts <= latest)).any():
            return np.full(len(instants), offsets[starts <= earliest][-1])
        result: _Millis = offsets[np.searchsorted(starts, instants, "right") - 1]
        return result

    def to_local(self, instants: _Millis) -> _Millis:
        return instants if self.is_utc else instants + self.offsets(instants)

    def to_instants(self, local: _Millis, *, later: bool = False) -> _Millis:
        """As in Java, a skipped time moves forward by the gap, and a repeated one is the earlier unless asked."""
        if self.is_utc:
            return local
        before, after = self.offsets(local - _DAY_MS), self.offsets(local + _DAY_MS)
        if np.array_equal(before, after):
            return local - before
        fits_before, fits_after = self.offsets(local - before) == before, self.offsets(local - after) == after
        return local - np.where(fits_after & (~fits_before | later), after, before)

    def local_watermarks(self, watermarks: _Millis) -> _Millis:
        """The last wall-clock time that cannot come again after each watermark.

        It stands still during the first pass through a repeated hour, whose windows must wait for the second.
        """
        if self.is_utc:
            return watermarks
        coming = watermarks.clip(_FIRST_MS, _LAST_MS) + 1
        local = self.to_local(coming)
        repeats = self.to_instants(local, later=True) > coming
        for row in np.flatnonzero(repeats)[:1]:
            repeats &= np.abs(coming - coming[row]) < _DAY_MS
            year = int(coming[row]) // _YEAR_MS
            changes = [*_changes(self.rules, year), *_changes(self.rules, year + 1)]
            local[repeats] = min(at + offset for at, offset in changes if at > coming[row])
            local[~repeats] = self.local_watermarks(coming[~repeats] - 1) + 1
        return np.where(coming - 1 == watermarks, local - 1, watermarks)


def _offset_ms(rules: datetime.tzinfo, instant: int) -> int:
    moment = _EPOCH + datetime.timedelta(milliseconds=min(max(instant, _FIRST_MS), _LAST_MS))
    return (moment.astimezone(rules).utcoffset() or datetime.timedelta()) // datetime.timedelta(milliseconds=1)


@cache
def _changes(rules: datetime.tzinfo, year: int) -> list[tuple[int, int]]:
    """The offset at the start of a stretch of 365 days, and each change in it, as (instant, offset)."""
    changes = [(year * _YEAR_MS, _offset_ms(rules, year * _YEAR_MS))]
    for day in range(year * _YEAR_MS, (year + 1) * _YEAR_MS, _DAY_MS):
        if (offset := _offset_ms(rules, day + _DAY_MS)) != changes[-1][1]:
            moments = range(day, day + _DAY_MS + 1)
            changes.append(
                (day + bisect.bisect_left(moments, True, key=lambda at: _offset_ms(rules, at) == offset), offset)
            )
    return changes


def system_zone() -> Zone:
    """This machine's zone by name, so that workers elsewhere can use it too."""
    name = os.environ.get("TZ", "").lstrip(":") or os.path.realpath("/etc/localtime")
    try:
        return Zone.named(name.rpartition("zoneinfo/")[2])
    except ValueError:
        return Zone.named("GMT" + time.strftime("%z"))
