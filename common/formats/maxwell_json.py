"""Maxwell's changes, each with a row and the old values of its changed fields."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from tailrace.common.config import Config
from tailrace.common.formats import Codec, Decoder, Encoder, Format
from tailrace.common.formats.json.settings import SHARED_OPTIONS, Settings
from tailrace.common.plan.node import Field


class Maxwell(Codec):
    changes = "retract"

    def __init__(self, fields: Sequence[Field], options: Mapping[str, str], config: Config) -> None:
        self._settings = Settings("maxwell-json", fields, options)

    def decoder(self, wanted: Sequence[int], counters: Counter[str]) -> Decoder:
        from tailrace.common.formats.json.change_decoder import MaxwellDecoder

        return MaxwellDecoder(self._settings, wanted, counters)

    def encoder(self) -> Encoder:
        from tailrace.common.formats.json.change_encoder import MaxwellEncoder

        return MaxwellEncoder(self._settings)


FORMAT = Format("Maxwell's changes, each with a row and the old values of its changed fields.", SHARED_OPTIONS, Maxwell)
