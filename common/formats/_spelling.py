"""Spellings that mean different things in different countries. They are never guessed, and so have options."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from tailrace.common import datatypes as t
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import SqlError
from tailrace.common.options import Option, one_of

FRACTIONS = t.FLOATS | {Kind.DECIMAL}
LOCAL_DATE = r"^\s*([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]([0-9]{4})"
_DATED = t.TIMESTAMPS | {Kind.DATE}
_EXAMPLES = {
    Kind.BOOLEAN: "true or false",
    Kind.DATE: "2024-02-29",
    Kind.TIME: "13:45:00",
    Kind.TIMESTAMP: "2024-02-29 13:45:00.5",
    Kind.TIMESTAMP_LTZ: "2024-02-29 13:45:00.5Z",
    **dict.fromkeys(t.BINARIES, "Base64"),
}


def _group_mark(text: str) -> str:
    if text not in ("", ",", ".", " ", "'"):
        raise ValueError("a comma, a point, a space or an apostrophe")
    return text


DATE_ORDER = Option(
    "date-order",
    one_of("YMD", "DMY", "MDY"),
    "YMD",
    "How to read dates that end in their year: 'DMY' takes 31.01.2024, and 'MDY' 1/31/2024. 2024-01-31 is always read.",
)
DECIMAL_SEPARATOR = Option("decimal-separator", one_of(".", ","), ".", "What stands before the fraction of a number.")
THOUSANDS_SEPARATOR = Option("thousands-separator", _group_mark, "", "What may stand between groups of three digits.")


@dataclass(frozen=True)
class Spelling:
    date_order: str
    point: str
    thousands: str

    @staticmethod
    def of(options: Mapping[str, str]) -> Spelling:
        point, thousands = DECIMAL_SEPARATOR.read(options), THOUSANDS_SEPARATOR.read(options)
        if point == thousands:
            raise SqlError(f"'{DECIMAL_SEPARATOR.name}' and '{THOUSANDS_SEPARATOR.name}' cannot both be '{point}'.")
        return Spelling(DATE_ORDER.read(options), point, thousands)

    def usual(self, text: pl.Series, target: DataType) -> pl.Series:
        """The texts as `parse_values` reads them. A number that is spelt otherwise than the options say is NULL."""
        if target.kind in _DATED and self.date_order != "YMD":
            return text.str.replace(
                f"{LOCAL_DATE},?", "${3}-${2}-${1}" if self.date_order == "DMY" else "${3}-${1}-${2}"
            )
        if target.kind not in t.NUMBERS or (self.point == "." and not self.thousands):
            return text
        number = pl.col("text").str.strip_chars()
        if self.thousands:
            mark = r"[ \u00a0\u202f]" if self.thousands == " " else f"[{self.thousands}]"
            grouped = number.str.contains(f"^[+-]?[1-9][0-9]{{0,2}}({mark}[0-9]{{3}})+([{self.point}][0-9]*)?$")
            number = pl.when(grouped).then(number.str.replace_all(mark, "")).otherwise(number)
        if self.point != ".":
            number = pl.when(~number.str.contains(".", literal=True)).then(number.str.replace(",", "."))
        return text.to_frame("text").select(number).to_series()


def advice(text: str, target: DataType, format_name: str) -> str:
    """What to do about a text that is not a value of the type."""
    if target.kind in _DATED and re.match(LOCAL_DATE, text):
        return f"Set '{format_name}.{DATE_ORDER.name}' to 'DMY' if the day comes first, or to 'MDY' if the month does"
    if format_name == "csv" and target.kind in t.NUMBERS and re.fullmatch(r"[-+\d\s]*\d[.,'\s]\d[\d.,'\s]*", text):
        return f"Check the type, 'csv.{DECIMAL_SEPARATOR.name}' and 'csv.{THOUSANDS_SEPARATOR.name}'"
    if format_name == "csv" and text.strip().lower() in ("null", "na", "n/a", "none", "\\n", "-"):
        return f"Set 'csv.null-literal' = '{text}' if it stands for NULL"
    if target.kind in _DATED:
        return f"Write it as {_EXAMPLES[target.kind]}, or declare it as STRING and convert it in a computed column"
    return f"Write it as {_EXAMPLES[target.kind]}" if target.kind in _EXAMPLES else "Correct the value or the type"
