"""Formats. Each is a module or package here, named as in `'format' = '...'`, with a `FORMAT` entry."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tailrace.common.errors import SqlError, suggest
from tailrace.common.formats._interface import (
    PADDING,
    BadRecord,
    Block,
    Codec,
    Decoded,
    Decoder,
    Encoder,
    Format,
    Head,
    MessageCodec,
    MessageDecoder,
)
from tailrace.common.options import Option

__all__ = [
    "PADDING",
    "BadRecord",
    "Block",
    "Codec",
    "Decoded",
    "Decoder",
    "Encoder",
    "Format",
    "Head",
    "MessageCodec",
    "MessageDecoder",
]


def names() -> list[str]:
    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__) if module.name[0] != "_"]


def format_named(name: str) -> Format:
    if name not in names():
        raise SqlError(f"There is no format '{name}'.", suggest(name, names()))
    found: Format = importlib.import_module(f"{__name__}.{name.replace('-', '_')}").FORMAT
    return found


def prefixed_options(name: str) -> list[Option[Any]]:
    """A format's options as a WITH clause spells them, such as 'csv.field-delimiter'."""
    return [replace(option, name=f"{name}.{option.name}") for option in format_named(name).options]


def own_options(name: str, table_options: Mapping[str, str]) -> dict[str, str]:
    return {key.removeprefix(f"{name}."): value for key, value in table_options.items() if key.startswith(f"{name}.")}
