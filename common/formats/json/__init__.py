"""JSON, with one record on each line."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from tailrace.common.config import Config
from tailrace.common.formats import Codec, Decoder, Encoder, Format
from tailrace.common.formats.json.settings import FAIL_ON_MISSING, SHARED_OPTIONS, Settings
from tailrace.common.options import Option, boolean
from tailrace.common.plan.node import Field

_STREAMING_PARSER = Option("decode.json-parser.enabled", boolean, True, "Has no effect: there is only one parser.")


class Json(Codec):
    def __init__(self, fields: Sequence[Field], options: Mapping[str, str], config: Config) -> None:
        self._settings = Settings("json", fields, options)

    def decoder(self, wanted: Sequence[int], counters: Counter[str]) -> Decoder:
        from tailrace.common.formats.json.decoder import JsonDecoder

        return JsonDecoder(self._settings, wanted, counters)

    def encoder(self) -> Encoder:
        from tailrace.common.formats.json.encoder import JsonEncoder

        return JsonEncoder(self._settings)


FORMAT = Format("One JSON object on each line.", [*SHARED_OPTIONS, FAIL_ON_MISSING, _STREAMING_PARSER], Json)
