"""Debezium's changes, each with the row before and after it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from tailrace.common.config import Config
from tailrace.common.errors import SqlError
from tailrace.common.formats import Encoder, Format
from tailrace.common.formats.json import Json
from tailrace.common.formats.json.settings import SHARED_OPTIONS
from tailrace.common.options import Option, boolean
from tailrace.common.plan.node import Field

if TYPE_CHECKING:
    from tailrace.common.formats.json.decoder import JsonDecoder

_SCHEMA = Option(
    "schema-include", boolean, False, "Each message is the `payload` of an object that has its schema too."
)


class Debezium(Json):
    name = "debezium-json"
    changes = "retract"

    def __init__(self, fields: Sequence[Field], options: Mapping[str, str], config: Config) -> None:
        super().__init__(fields, options, config)
        self._wrapped = _SCHEMA.read(options)

    def decoder(self, wanted: Sequence[int], counters: Counter[str]) -> JsonDecoder:
        from tailrace.common.formats.json.change_decoder import DebeziumDecoder

        return DebeziumDecoder(self._settings, wanted, counters, self._wrapped)

    def encoder(self, line_end: str = "\n") -> Encoder:
        from tailrace.common.formats.json.change_encoder import DebeziumEncoder

        if self._wrapped:
            raise SqlError(f"Schemas cannot be written, so {self._settings.spelt(_SCHEMA)} cannot be true in a sink.")
        return DebeziumEncoder(self._settings, line_end)


FORMAT = Format("Debezium's changes, each with the row before and after it.", [*SHARED_OPTIONS, _SCHEMA], Debezium)
