"""Formats as connectors of messages use them. The options of a 'key.format' or 'value.format' have the same prefix."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from tailrace.common import formats
from tailrace.common.config import Config
from tailrace.common.errors import DataError, SqlError
from tailrace.common.options import Option
from tailrace.common.plan.node import Field


class MessageFormat(NamedTuple):
    codec: formats.MessageCodec
    changes: Literal["append", "retract", "upsert"]


def options_of(choice: Option[str], options: Mapping[str, str]) -> list[Option[Any]]:
    prefix = choice.name.removesuffix("format")
    return [replace(each, name=prefix + each.name) for each in formats.prefixed_options(choice.require(options))]


def fitted(choice: Option[str], options: Mapping[str, str], fields: Sequence[Field], config: Config) -> MessageFormat:
    name = choice.require(options)
    own = formats.own_options(choice.name.removesuffix("format") + name, options)
    codec = formats.format_named(name).codec(fields, own, config)
    if not isinstance(codec, formats.MessageCodec):
        raise SqlError(f"The format '{name}' is for files, and cannot make messages.", "Use 'json', 'csv' or 'avro'.")
    return MessageFormat(codec, codec.changes)


def blame(error: formats.BadRecord, place: str) -> DataError:
    return DataError(f"{place}: {error.cause}" + f"\n  {error.fix}" * bool(error.fix))
