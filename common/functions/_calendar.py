"""The Gregorian calendar over arrays of days since 1970. Polars' own fails or panics on far years."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tailrace.common.arrays import Ints
from tailrace.common.functions._repeats import covering_range

DAY_MS = 86_400_000
UNIT_MILLIS = {"WEEK": 7 * DAY_MS, "DAY": DAY_MS, "HOUR": 3_600_000, "MINUTE": 60_000, "SECOND": 1000, "MILLISECOND": 1}
UNIT_NANOS = {"MILLISECOND": 10**6, "MICROSECOND": 10**3, "NANOSECOND": 1}
UNIT_MONTHS = {"MILLENNIUM": 12_000, "CENTURY": 1200, "DECADE": 120, "YEAR": 12, "QUARTER": 3, "MONTH": 1}


def _recount(counts: Ints, unit: str, new_unit: str) -> Ints:
    if covering := covering_range(counts):
        return _recount(covering[0], unit, new_unit)[covering[1]]
    return counts.view(f"datetime64[{unit}]").astype(f"datetime64[{new_unit}]").view(np.int64)


def months_of(days: Ints) -> Ints:
    """The month of each day, counted from January of the year 0."""
    return _recount(days, "D", "M") + 1970 * 12


def first_days(months: Ints) -> Ints:
    """The reverse of `months_of`."""
    return _recount(months - 1970 * 12, "M", "D")


def add_months(days: Ints, count: Ints) -> Ints:
    """The same day of another month, or its last day if it is too short."""
    months = months_of(days)
    return np.minimum(first_days(months + count) + days - first_days(months), first_days(months + count + 1) - 1)


def year(days: Ints) -> Ints:
    return months_of(days) // 12


def day_of_year(days: Ints) -> Ints:
    return days - first_days(year(days) * 12) + 1


def days_since_sunday(days: Ints) -> Ints:
    return (days + 4) % 7


def _thursday(days: Ints) -> Ints:
    """An ISO week belongs to the year of its Thursday."""
    return days - (days + 3) % 7 + 3


FIELDS: dict[str, Callable[[Ints], Ints]] = {
    "MILLENNIUM": lambda days: (year(days) + 999) // 1000,
    "CENTURY": lambda days: (year(days) + 99) // 100,
    "DECADE": lambda days: year(days) // 10,
    "YEAR": year,
    "ISOYEAR": lambda days: year(_thursday(days)),
    "QUARTER": lambda days: months_of(days) % 12 // 3 + 1,
    "MONTH": lambda days: months_of(days) % 12 + 1,
    "WEEK": lambda days: (day_of_year(_thursday(days)) + 6) // 7,
    "DAY": lambda days: days - first_days(months_of(days)) + 1,
    "DOY": day_of_year,
    "DOW": lambda days: days_since_sunday(days) + 1,
    "ISODOW": lambda days: (days + 3) % 7 + 1,
}
