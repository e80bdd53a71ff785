"""A column of JSON values that are still text, and the ways to take it apart."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from tailrace.common import arrays
from tailrace.common.arrays import Bytes, Flags, Ints, Smalls
from tailrace.common.formats import PADDING, _fields
from tailrace.common.json_text import documents, scanner
from tailrace.common.json_text.tokens import ARRAY, BROKEN, ESCAPED, MISSING, OBJECT, STRING


@dataclass(frozen=True, slots=True)
class Fragments:
    data: Bytes
    spans: Ints
    """Value i is `data[spans[2 * i]:spans[2 * i + 1]]`. That leaves out the quotes of a string."""
    kinds: Smalls
    """From `tokens.py`."""

    @staticmethod
    def of(texts: pl.Series) -> Fragments:
        """The value that each text starts with. A NULL is BROKEN."""
        offsets, data = arrays.text_bytes(texts.fill_null("") + "\0")
        spans = np.column_stack([offsets[:-1], offsets[1:] - 1]).ravel()
        data = np.concatenate([data, np.zeros(PADDING, np.uint8)])
        return Fragments(data, *scanner.first_values(data, spans, False))

    def __len__(self) -> int:
        return len(self.kinds)

    @property
    def present(self) -> Flags:
        """Neither missing, null nor broken."""
        return self.kinds > BROKEN

    def checked(self) -> Fragments:
        """For whole lines, whose kinds are only a guess."""
        return Fragments(self.data, *scanner.first_values(self.data, self.spans, True))

    def take(self, rows: Ints) -> Fragments:
        return Fragments(self.data, self.spans.reshape(-1, 2).take(rows, axis=0).ravel(), self.kinds[rows])

    def take_or_miss(self, rows: Ints, exists: Flags) -> Fragments:
        missing = Fragments(self.data, np.zeros(2, np.int64), np.full(1, MISSING, np.int8))
        return self.followed_by(missing).take(np.where(exists, rows, -1))

    def only(self, keep: Flags) -> Fragments:
        """The others go missing."""
        return Fragments(self.data, self.spans, np.where(keep, self.kinds, np.int8(MISSING)))

    def followed_by(self, other: Fragments) -> Fragments:
        return Fragments(self.data, np.append(self.spans, other.spans), np.append(self.kinds, other.kinds))

    def replaced(self, where: Flags, other: Fragments) -> Fragments:
        spans = np.where(where.repeat(2), other.spans, self.spans)
        return Fragments(self.data, spans, np.where(where, other.kinds, self.kinds))

    def members(self, names: Sequence[str]) -> tuple[list[Fragments], Flags]:
        """The value of each of these distinct keys, the last if it has several; and which rows are sound objects."""
        encoded = [name.encode() for name in names]
        offsets = arrays.offsets_of(np.array([len(name) for name in encoded], np.int64))
        padded = np.frombuffer(b"".join(encoded) + bytes(8), np.uint8)
        spans, kinds, sound = scanner.members(self.data, self.spans, self.kinds, padded, offsets)
        by_key = zip(spans.reshape(len(names), 2 * len(self)), kinds.reshape(len(names), len(self)), strict=True)
        return [Fragments(self.data, *member) for member in by_key], sound

    def elements(self) -> tuple[Fragments, Ints]:
        """The elements of all arrays, and how many each row has."""
        spans, kinds, counts = scanner.children(self.data, self.spans, self.kinds, ARRAY)
        return Fragments(self.data, spans, kinds), counts

    def element(self, index: int) -> Fragments:
        """One element of each array. A negative index counts from the end."""
        elements, counts = self.elements()
        places = index + counts * (index < 0)
        return elements.take_or_miss(arrays.offsets_of(counts)[:-1] + places, (places >= 0) & (places < counts))

    def entries(self) -> tuple[Fragments, Fragments, Ints]:
        """The keys and the values of all objects, and how many each row has."""
        spans, kinds, counts = scanner.children(self.data, self.spans, self.kinds, OBJECT)
        both, keys = Fragments(self.data, spans, kinds), np.arange(0, len(kinds), 2)
        return both.take(keys), both.take(keys + 1), counts // 2

    def texts(self) -> pl.Series:
        """The text of a string, and the compact JSON of any other value. NULL unless it is present."""
        if self.kinds.max(initial=MISSING) < ESCAPED:
            return _fields.texts(self.data, self.spans, self.present)
        offsets, data, odd = scanner.plain_texts(self.data, self.spans, self.kinds)
        texts = arrays.from_buffers(pa.large_string(), len(self), self.present, offsets, data)
        if (rows := np.flatnonzero(odd)).size:
            respelt = [documents.dump(documents.parse(text, float), sort_keys=False) for text in texts.gather(rows)]
            texts = texts.scatter(rows, respelt)
        return texts

    def sources(self) -> pl.Series:
        """The values as they were written. NULL unless they are present."""
        quoted = (self.kinds == STRING) | (self.kinds == ESCAPED)
        return _fields.texts(self.data, self.spans + np.outer(quoted, [-1, 1]).ravel(), self.present)

    def source(self, row: int) -> str:
        """A value as it was written, cut short, for an error."""
        quoted = self.kinds[row] in (STRING, ESCAPED)
        start, end = self.spans[2 * row] - quoted, self.spans[2 * row + 1] + quoted
        return self.data[start : min(end, start + 200)].tobytes().decode(errors="ignore").rstrip()
