"""Partition values as the names of folders, escaped as Hive and Flink do it."""

from __future__ import annotations

import re
import urllib.parse
from collections.abc import Sequence
from pathlib import PurePath

_SPECIAL = re.compile(r"""[\x00-\x1f"#%'*/:=?\\\x7f{}\[\]^]""")


def folder_of(keys: Sequence[str], values: Sequence[str | None], default: str) -> str:
    """Every part has a `=` and no `/`, so no value can lead out of the table's folder."""
    return "/".join(f"{_escaped(key)}={_escaped(value or default)}" for key, value in zip(keys, values, strict=True))


def values_in(folder: PurePath, default: str) -> dict[str, str | None]:
    pairs = (map(urllib.parse.unquote, part.split("=", 1)) for part in folder.parts if "=" in part)
    return {key: None if value == default else value for key, value in pairs}


def _escaped(text: str) -> str:
    return _SPECIAL.sub(lambda special: f"%{ord(special[0]):02X}", text)
