"""Canal's changes, each with some rows and the old values of their changed fields."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from tailrace.common.config import Config
from tailrace.common.formats import Encoder, Format
from tailrace.common.formats.json import Json
from tailrace.common.formats.json.settings import SHARED_OPTIONS
from tailrace.common.options import Option
from tailrace.common.plan.node import Field

if TYPE_CHECKING:
    from tailrace.common.formats.json.decoder import JsonDecoder


def _pattern(text: str) -> re.Pattern[str] | None:
    try:
        return re.compile(text)
    except re.error as error:
        raise ValueError(f"a regular expression ({error})") from None


_INCLUDED = {
    key: Option(
        f"{key}.include", _pattern, None, f"Read only the messages whose {key} matches this regular expression."
    )
    for key in ("database", "table")
}


class Canal(Json):
    name = "canal-json"
    changes = "retract"

    def __init__(self, fields: Sequence[Field], options: Mapping[str, str], config: Config) -> None:
        super().__init__(fields, options, config)
        self._included = {key: pattern for key, option in _INCLUDED.items() if (pattern := option.read(options))}

    def decoder(self, wanted: Sequence[int], counters: Counter[str]) -> JsonDecoder:
        from tailrace.common.formats.json.change_decoder import CanalDecoder

        return CanalDecoder(self._settings, wanted, counters, self._included)

    def encoder(self, line_end: str = "\n") -> Encoder:
        from tailrace.common.formats.json.change_encoder import CanalEncoder

        return CanalEncoder(self._settings, line_end)


FORMAT = Format(
    "Canal's changes, each with some rows and the old values of their changed fields.",
    [*SHARED_OPTIONS, *_INCLUDED.values()],
    Canal,
)
