"""CSV, in Flink's dialect."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from tailrace.common import datatypes as t
from tailrace.common.config import Config
from tailrace.common.datatypes import Kind
from tailrace.common.errors import SqlError
from tailrace.common.formats import Codec, Encoder, Format, MessageCodec
from tailrace.common.formats.csv.dialect import OPTIONS, Dialect
from tailrace.common.plan.node import Field

if TYPE_CHECKING:
    from tailrace.common.formats.csv.decoder import CsvDecoder


class Csv(Codec, MessageCodec):
    def __init__(self, fields: Sequence[Field], options: Mapping[str, str], config: Config) -> None:
        for field in fields:
            if field.type.kind in t.MAPS | {Kind.BITMAP} or any(child.children for child in field.type.children):
                raise SqlError(
                    f"CSV cannot hold the column `{field.name}`, which is {field.type.bare()}.",
                    "It takes simple types, and an ARRAY or a ROW of them. Use 'format' = 'json'.",
                )
        self._fields = fields
        self._dialect = Dialect.of(options)

    def decoder(self, wanted: Sequence[int], counters: Counter[str]) -> CsvDecoder:
        from tailrace.common.formats.csv.decoder import CsvDecoder

        return CsvDecoder(self._fields, wanted, self._dialect, counters)

    message_decoder = decoder

    def message_encoder(self) -> Encoder:
        return self.encoder(line_end="")

    def encoder(self, line_end: str = "\n") -> Encoder:
        from tailrace.common.formats.csv.encoder import CsvEncoder

        return CsvEncoder(self._fields, self._dialect, line_end)


FORMAT = Format("One record on each line, with a separator between the fields.", OPTIONS, Csv)
