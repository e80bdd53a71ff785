"""The options of the JSON formats, and the types that they can hold."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tailrace.common import datatypes as t
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import SqlError
from tailrace.common.formats._spelling import DATE_ORDER
from tailrace.common.options import Option, boolean, one_of
from tailrace.common.plan.node import Field

IGNORE_ERRORS = Option("ignore-parse-errors", boolean, False, "Read a bad field as NULL, and skip a broken line.")
FAIL_ON_MISSING = Option("fail-on-missing-field", boolean, False, "Fail where a record lacks a field.")
TIMESTAMPS = Option(
    "timestamp-format.standard",
    one_of("SQL", "ISO-8601"),
    "SQL",
    "Whether a space or a T stands between the date and the time. Both are read, unless errors are ignored.",
)
NULL_KEY_MODE = Option(
    "map-null-key.mode", one_of("FAIL", "DROP", "LITERAL"), "FAIL", "What writing a map's NULL key does."
)
NULL_KEY = Option("map-null-key.literal", str, "null", "The key that is written for NULL in the mode LITERAL.")
PLAIN_DECIMALS = Option(
    "encode.decimal-as-plain-number", boolean, False, "Write all digits of a DECIMAL: 100.00 in place of 1E+2."
)
OMIT_NULLS = Option("encode.ignore-null-fields", boolean, False, "Leave out the fields that are NULL.")

LAYOUT = Option(
    "layout",
    one_of("auto", "lines", "document"),
    "auto",
    "Whether each line is a record, or records and arrays of them may take any lines. 'auto' goes by a file's start.",
)

SHARED_OPTIONS: list[Option[Any]] = [
    LAYOUT,
    DATE_ORDER,
    IGNORE_ERRORS,
    TIMESTAMPS,
    NULL_KEY_MODE,
    NULL_KEY,
    PLAIN_DECIMALS,
    OMIT_NULLS,
]


@dataclass(frozen=True)
class Settings:
    format: str
    fields: Sequence[Field]
    options: Mapping[str, str]

    def __post_init__(self) -> None:
        if self.ignore_errors and FAIL_ON_MISSING.read(self.options):
            raise SqlError(
                f"The options {self.spelt(FAIL_ON_MISSING)} and {self.spelt(IGNORE_ERRORS)} cannot both be true."
            )
        for field in self.fields:
            _check_type(field.type, field.name)

    @property
    def ignore_errors(self) -> bool:
        return IGNORE_ERRORS.read(self.options)

    @property
    def before_time(self) -> str:
        """What separates the date and the time of a timestamp."""
        return " " if TIMESTAMPS.read(self.options) == "SQL" else "T"

    def spelt(self, option: Option[Any]) -> str:
        return f"'{self.format}.{option.name}'"


def _check_type(sql_type: DataType, column: str) -> None:
    if sql_type.kind is Kind.BITMAP:
        raise SqlError(f"JSON cannot hold the BITMAP in the column `{column}`.", "Convert it to an ARRAY or to BYTES.")
    if sql_type.kind in t.MAPS and sql_type.children[0].kind not in t.TEXTS:
        raise SqlError(
            f"JSON cannot hold the {sql_type.bare()} in the column `{column}`.", "The key of a map must be a STRING."
        )
    for child in sql_type.children:
        _check_type(child, column)
