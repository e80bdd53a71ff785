"""Writing lines of JSON."""

from __future__ import annotations

import polars as pl

from tailrace.common.batch import Batch
from tailrace.common.formats import Encoder
from tailrace.common.formats.json.settings import NULL_KEY, NULL_KEY_MODE, OMIT_NULLS, PLAIN_DECIMALS, Settings
from tailrace.common.json_text.writer import Pieces, Writer, joined


class JsonEncoder(Encoder):
    def __init__(self, settings: Settings, line_end: str) -> None:
        self._line_end = line_end
        self._names = [field.name for field in settings.fields]
        self._types = [field.type for field in settings.fields]
        self.writer = Writer(
            before_time=settings.before_time,
            numbers="all digits" if PLAIN_DECIMALS.read(settings.options) else "short",
            sorts_keys=False,
            escapes_emoji=True,
            omits_nulls=OMIT_NULLS.read(settings.options),
            null_keys=NULL_KEY_MODE.read(settings.options),
            null_key=NULL_KEY.read(settings.options),
            null_key_fix=f"Set {settings.spelt(NULL_KEY_MODE)} to 'DROP' or 'LITERAL'.",
        )

    def encode(self, batch: Batch) -> pl.Series:
        row = self.writer.row(batch.columns, self._names, self._types, batch.size)
        return joined([*self.record(row, batch), self._line_end], batch.size)

    def record(self, row: Pieces, batch: Batch) -> Pieces:
        """The formats for change data put the row in an envelope."""
        return row
