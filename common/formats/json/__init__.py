"""JSON, with one record on each line."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from tailrace.common.config import Config
from tailrace.common.formats import Codec, Encoder, Format, MessageCodec
from tailrace.common.formats.json.settings import FAIL_ON_MISSING, SHARED_OPTIONS, Settings
from tailrace.common.options import Option, boolean
from tailrace.common.plan.node import Field

if TYPE_CHECKING:
    from tailrace.common.formats.json.decoder import JsonDecoder

_STREAMING_PARSER = Option("decode.json-parser.enabled", boolean, True, "Has no effect: there is only one parser.")


class Json(Codec, MessageCodec):
    """The formats for change data differ from it in their names, decoders and encoders."""

    name = "json"

    def __init__(self, fields: Sequence[Field], options: Mapping[str, str], config: Config) -> None:
        self._settings = Settings(self.name, fields, options)

    def message_decoder(self, wanted: Sequence[int], counters: Counter[str]) -> JsonDecoder:
        return self.decoder(wanted, counters)

    def message_encoder(self) -> Encoder:
        return self.encoder(line_end="")

    def decoder(self, wanted: Sequence[int], counters: Counter[str]) -> JsonDecoder:
        from tailrace.common.formats.json.decoder import JsonDecoder

        return JsonDecoder(self._settings, wanted, counters)

    def encoder(self, line_end: str = "\n") -> Encoder:
        from tailrace.common.formats.json.encoder import JsonEncoder

        return JsonEncoder(self._settings, line_end)


FORMAT = Format("One JSON object on each line.", [*SHARED_OPTIONS, FAIL_ON_MISSING, _STREAMING_PARSER], Json)
