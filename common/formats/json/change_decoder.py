"""Reading messages of change data. An update gives two rows, which always stay in one batch."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import Flags, Ints
from tailrace.common.batch import DELETE, INSERT, UPDATE_AFTER, UPDATE_BEFORE, Batch
from tailrace.common.formats.json.decoder import JsonDecoder
from tailrace.common.formats.json.settings import Settings
from tailrace.common.json_text.fragments import Fragments
from tailrace.common.json_text.tokens import ARRAY, MISSING, OBJECT

_UNKNOWN = -1


class _ChangeDecoder(JsonDecoder):
    """`operations` holds a row kind for each message, with UPDATE_AFTER for an update."""

    def _operations(self, key: str, values: Fragments, kinds: Mapping[str, int], lines: Ints, fix: str = "") -> Ints:
        def explain(row: int) -> tuple[str, str]:
            found = f"has the `{key}` {values.source(row)}" if values.present[row] else f"has no `{key}`"
            advice = fix if fix and not values.present[row] else f"It must be one of {', '.join(kinds)}"
            return f"The message {found}, so it is not a change that {self.settings.format} knows.", advice

        operations = arrays.integers(values.texts().replace_strict(kinds, default=_UNKNOWN, return_dtype=pl.Int64))
        self.skip(operations == _UNKNOWN, lines, explain)
        return operations

    def _requiring(self, operations: Ints, kinds: Sequence[int], held: Flags, lines: Ints, what: str, fix: str) -> Ints:
        """Rule out the messages of these kinds that do not hold something."""
        broken = np.isin(operations, kinds) & ~held
        self.skip(broken, lines, lambda _: (f"The message lacks {what}.", fix))
        return np.where(broken, _UNKNOWN, operations)

    def _changes(
        self, operations: Ints, new: Fragments, old: Fragments, lines: Ints, old_is_whole: bool
    ) -> tuple[Batch, Ints]:
        """Unless it is whole, `old` holds only the fields that an update changed."""
        updates = operations == UPDATE_AFTER
        messages = np.arange(len(operations)).repeat((operations != _UNKNOWN).astype(np.int64) + updates)
        kinds = operations[messages].astype(np.int8)
        kinds[np.flatnonzero(kinds == UPDATE_AFTER)[::2]] = UPDATE_BEFORE
        rows, old = new.take(messages), old.take(messages)
        if old_is_whole:
            rows = rows.replaced((kinds == UPDATE_BEFORE) | (kinds == DELETE), old)
        members = rows.members(self.names)[0]
        if not old_is_whole and updates.any():
            changed = old.only(kinds == UPDATE_BEFORE).members(self.names)[0]
            members = [now.replaced(was.kinds != MISSING, was) for now, was in zip(members, changed, strict=True)]
        columns = self.reader.fields(rows, members, self.fields, lines[messages])
        return Batch(columns, len(messages), kinds if kinds.any() else None), lines[messages]


class DebeziumDecoder(_ChangeDecoder):
    def __init__(self, settings: Settings, wanted: Sequence[int], counters: Counter[str], wrapped: bool) -> None:
        super().__init__(settings, wanted, counters)
        self._wrapped = wrapped

    def rows(self, records: Fragments, lines: Ints) -> tuple[Batch, Ints]:
        keys = ["op", "before", "after"]
        _, members, lines = self.objects(records, ["payload"] if self._wrapped else keys, lines)
        op, before, after = members[0].members(keys)[0] if self._wrapped else members
        kinds = {"c": INSERT, "r": INSERT, "u": UPDATE_AFTER, "d": DELETE}
        fix = "Set 'debezium-json.schema-include' = 'true' if, and only if, messages have a `schema` and a `payload`"
        operations = self._operations("op", op, kinds, lines, fix)
        fix = "In PostgreSQL, set the table's REPLICA IDENTITY to FULL"
        operations = self._requiring(
            operations, [UPDATE_AFTER, DELETE], before.kinds == OBJECT, lines, "the row `before` the change", fix
        )
        operations = self._requiring(
            operations, [INSERT, UPDATE_AFTER], after.kinds == OBJECT, lines, "the row `after` the change", "Add it"
        )
        return self._changes(operations, after, before, lines, old_is_whole=True)


class MaxwellDecoder(_ChangeDecoder):
    def rows(self, records: Fragments, lines: Ints) -> tuple[Batch, Ints]:
        _, (op, data, old), lines = self.objects(records, ["type", "data", "old"], lines)
        kinds = {"insert": INSERT, "update": UPDATE_AFTER, "delete": DELETE}
        operations = self._operations("type", op, kinds, lines)
        operations = self._requiring(operations, [*kinds.values()], data.kinds == OBJECT, lines, "its `data`", "Add it")
        operations = self._requiring(operations, [UPDATE_AFTER], old.kinds == OBJECT, lines, "its `old`", "Add it")
        return self._changes(operations, data, old, lines, old_is_whole=False)


class CanalDecoder(_ChangeDecoder):
    """A message holds any number of rows."""

    def __init__(
        self, settings: Settings, wanted: Sequence[int], counters: Counter[str], included: Mapping[str, re.Pattern[str]]
    ) -> None:
        super().__init__(settings, wanted, counters)
        self._included = included

    def rows(self, records: Fragments, lines: Ints) -> tuple[Batch, Ints]:
        _, (op, data, old, *origins), lines = self.objects(records, ["type", "data", "old", *self._included], lines)
        wanted = ~arrays.truths(op.texts() == "CREATE")
        for origin, pattern in zip(origins, self._included.values(), strict=True):
            names = origin.texts()
            wanted &= arrays.truths(names.is_in([name for name in names.unique() if name and pattern.fullmatch(name)]))
        messages = np.flatnonzero(wanted)
        op, data, old, lines = op.take(messages), data.take(messages), old.take(messages), lines[messages]

        kinds = {"INSERT": INSERT, "UPDATE": UPDATE_AFTER, "DELETE": DELETE}
        operations = self._operations("type", op, kinds, lines)
        operations = self._requiring(operations, [*kinds.values()], data.kinds == ARRAY, lines, "its `data`", "Add it")
        (rows, counts), (old_rows, old_counts) = data.elements(), old.elements()
        owners = np.arange(len(lines)).repeat(counts)
        places = np.arange(len(owners)) - arrays.offsets_of(counts)[owners]
        old_rows = old_rows.take_or_miss(arrays.offsets_of(old_counts)[owners] + places, places < old_counts[owners])
        operations, lines = operations[owners], lines[owners]
        operations = self._requiring(operations, [*kinds.values()], rows.kinds == OBJECT, lines, "a row", "Add it")
        operations = self._requiring(operations, [UPDATE_AFTER], old_rows.kinds == OBJECT, lines, "its `old`", "Add it")
        return self._changes(operations, rows, old_rows, lines, old_is_whole=False)
