"""Maxwell's changes, each with a row and the old values of its changed fields."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tailrace.common.formats import Encoder, Format
from tailrace.common.formats.json import Json
from tailrace.common.formats.json.settings import SHARED_OPTIONS

if TYPE_CHECKING:
    from tailrace.common.formats.json.decoder import JsonDecoder


class Maxwell(Json):
    name = "maxwell-json"
    changes = "retract"

    def decoder(self, wanted: Sequence[int], counters: Counter[str]) -> JsonDecoder:
        from tailrace.common.formats.json.change_decoder import MaxwellDecoder

        return MaxwellDecoder(self._settings, wanted, counters)

    def encoder(self, line_end: str = "\n") -> Encoder:
        from tailrace.common.formats.json.change_encoder import MaxwellEncoder

        return MaxwellEncoder(self._settings, line_end)


FORMAT = Format("Maxwell's changes, each with a row and the old values of its changed fields.", SHARED_OPTIONS, Maxwell)
