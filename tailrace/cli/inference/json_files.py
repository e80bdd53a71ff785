"""The columns of a JSON file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from tailrace.cli.inference.draft import MOST_COLUMNS, Column, Draft
from tailrace.cli.inference.texts import Texts
from tailrace.common import datatypes as t
from tailrace.common.arrays import Ints
from tailrace.common.batch import Batch
from tailrace.common.datatypes import DataType
from tailrace.common.errors import DataError
from tailrace.common.formats.json import Json
from tailrace.common.formats.json.decoder import JsonDecoder
from tailrace.common.json_text.fragments import Fragments
from tailrace.common.json_text.tokens import ARRAY, ESCAPED, FALSE, NUMBER, OBJECT, STRING, TRUE

_MOST_FIELDS = 200
_MOST_LEVELS = 20


def describe_json(draft: Draft) -> None:
    records = _Values(level=0)
    for _ in draft.read(["record"], _Surveying(records)):
        if records.members is None:
            raise DataError(f"{draft.options['path']}: The records have more than {MOST_COLUMNS:,} different keys.")
    draft.columns += records.columns(draft)


class _Values:
    """All that stand at one place in the records."""

    def __init__(self, level: int) -> None:
        self._level = level
        self._kinds: set[int] = set()
        self._numbers, self._strings = Texts.of_numbers(), Texts.of_strings()
        self._elements: _Values | None = None
        self.members: dict[str, _Values] | None = {}
        """None once the keys are too many to be names."""

    def add(self, values: Fragments) -> None:
        values = values.take(np.flatnonzero(values.present))
        self._kinds |= {{FALSE: TRUE, ESCAPED: STRING}.get(kind, kind) for kind in np.unique(values.kinds).tolist()}
        if self._kinds == {NUMBER}:
            self._numbers.add(values.texts())
        elif self._kinds == {STRING}:
            self._strings.add(values.texts())
        elif self._kinds == {ARRAY} and self._level < _MOST_LEVELS:
            self._elements = self._elements or _Values(self._level + 1)
            self._elements.add(values.elements()[0])
        elif self._kinds == {OBJECT} and self._level < _MOST_LEVELS and self.members is not None:
            keys, items, _ = values.entries()
            groups = keys.texts().to_frame("key").with_row_index("rows").group_by("key", maintain_order=True).all()
            if len(self.members.keys() | set(groups["key"])) > (_MOST_FIELDS if self._level else MOST_COLUMNS):
                self.members = None
                return
            for key, rows in zip(*groups, strict=True):
                self.members.setdefault(key, _Values(self._level + 1)).add(items.take(rows.to_numpy()))

    def columns(self, draft: Draft) -> list[Column]:
        return [Column(key, *each.type(draft)) for key, each in (self.members or {}).items() if draft.can_name(key)]

    def type(self, draft: Draft) -> tuple[DataType, str]:
        """A STRING takes any value, as its JSON."""
        if len(self._kinds) != 1:
            return t.STRING, "The values are of several kinds." * bool(self._kinds)
        (kind,) = self._kinds
        if kind in (NUMBER, STRING):
            return (self._numbers if kind == NUMBER else self._strings).type("json")
        if self._elements:
            element, note = self._elements.type(draft)
            return t.array(element), note
        if self.members is None:
            return t.map_of(t.STRING, t.STRING), ""
        if columns := self.columns(draft):
            names, types, notes = zip(*columns, strict=True)
            return t.row(names, types), " ".join(dict.fromkeys(filter(None, notes)))
        return t.BOOLEAN if kind == TRUE else t.STRING, ""


class _Surveying(Json):
    """A format that shows its records to `_Values`, and gives no columns."""

    def __init__(self, values: _Values) -> None:
        super().__init__([], {}, {})
        self._values = values

    def decoder(self, wanted: Sequence[int], counters: Counter[str]) -> JsonDecoder:
        values = self._values

        class Survey(JsonDecoder):
            def rows(self, records: Fragments, lines: Ints) -> tuple[Batch, Ints]:
                records, _, lines = self.plain_records(records, lines)
                values.add(records.checked())
                return Batch([], len(lines)), lines

        return Survey(self._settings, [], counters)
