"""Which windows each key has, where windows merge."""

from __future__ import annotations

import bisect
import operator
from typing import Any, TypeAlias

from tailrace.common.streaming.assigners import MergingWindowAssigner, SessionWindows, WindowAssigner
from tailrace.common.streaming.store import Table
from tailrace.common.streaming.windows import MergeCallback, TimeWindow

_Merges: TypeAlias = list[tuple[list[Any], Any]]
"""Windows that are no more, and the one that takes their place."""

_start_of, _end_of = operator.attrgetter("start"), operator.attrgetter("end")


class MergingWindows:
    """Asks the assigner, which looks at all windows of the key."""

    def __init__(self, assigner: MergingWindowAssigner[Any, Any], by_key: Table) -> None:
        self._assigner = assigner
        self._by_key = by_key

    def add(self, key: Any, new: Any) -> tuple[Any, _Merges]:
        """Also returns the window that `new` ends up in."""
        windows = self._by_key.get(key, [])
        callback: MergeCallback[Any] = MergeCallback()
        remaining = dict.fromkeys([*windows, new])
        self._assigner.merge_windows(list(remaining), callback)
        result, merges = new, []
        for members, merged in callback.merges:
            remaining = dict.fromkeys([*(each for each in remaining if each not in members), merged])
            result = merged if new in members else result
            if others := [each for each in members if each in windows and each != merged]:
                merges.append((others, merged))
        self._by_key[key] = list(remaining)
        return result, merges

    def holds(self, key: Any, window: Any) -> bool:
        return self._place(self._by_key.get(key, []), window) is not None

    def forget(self, key: Any, window: Any) -> None:
        windows = self._by_key[key]
        del windows[self._place(windows, window)]
        if not windows:
            del self._by_key[key]

    def _place(self, windows: list[Any], window: Any) -> int | None:
        return windows.index(window) if window in windows else None


class _Sessions(MergingWindows):
    """Sessions are kept in order and found by bisection, since a key may have very many."""

    def add(self, key: Any, new: Any) -> tuple[Any, _Merges]:
        windows = self._by_key.setdefault(key, [])
        met = slice(bisect.bisect_left(windows, new.start, key=_end_of), bisect.bisect(windows, new.end, key=_start_of))
        members = windows[met]
        merged = TimeWindow(min(new.start, members[0].start), max(new.end, members[-1].end)) if members else new
        windows[met] = [merged]
        return merged, [(members, merged)] if members and members[0] != merged else []

    def _place(self, windows: list[Any], window: Any) -> int | None:
        place = bisect.bisect_left(windows, window.start, key=_start_of)
        return place if window in windows[place : place + 1] else None


def merging_windows(assigner: WindowAssigner[Any, Any], by_key: Table) -> MergingWindows | None:
    if not isinstance(assigner, MergingWindowAssigner):
        return None
    plain = type(assigner).merge_windows is SessionWindows.merge_windows
    return (_Sessions if plain else MergingWindows)(assigner, by_key)
