"""Numbers and times as people say them."""

from __future__ import annotations

import numpy as np

from tailrace.common.zones import Zone

_SPANS = (("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1_000))


def duration(ms: float) -> str:
    for unit, length in _SPANS:
        if ms >= (length if unit == "s" else 2 * length):
            return f"{round(ms / length, int(ms < 10 * length)):,.10g} {unit}"
    return f"{ms:.0f} ms"


def size(byte_count: int) -> str:
    power = min(max(byte_count.bit_length() - 1, 0) // 10, 4)
    return f"{byte_count / 1024**power:,.{int(power > 0)}f} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def moment(time_ms: int, zone: str) -> str:
    """Through NumPy, since a wrong event time may lie outside the years that Python can count."""
    local = Zone.named(zone).to_local(np.array([time_ms])).astype("datetime64[ms]")[0]
    return str(local).replace("T", " ").removesuffix(".000")
