"""The narrowest type that holds every text of a column, without changing what any of them means."""

from __future__ import annotations

import polars as pl

from tailrace.common import datatypes as t
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.formats._spelling import LOCAL_DATE
from tailrace.common.formats._text_values import parse_values

_WHOLE = "-?(0|[1-9][0-9]*)"  # A leading zero or plus marks a code, such as a postcode or a phone number.
_DATE = "[0-9]{4}[-/][0-9]{1,2}[-/][0-9]{1,2}"
_TIME = r"[0-9]{1,2}:[0-9]{2}(:[0-9]{2}(\.[0-9]{1,9})?)?"
_NUMBER_SHAPES = {
    "integer": _WHOLE,
    "decimal": rf"{_WHOLE}(\.[0-9]+)?",
    "double": rf"({_WHOLE}(\.[0-9]+)?|-?\.[0-9]+)([eE][-+]?[0-9]{{1,3}})?|NaN|-?Infinity",
}
_TIME_SHAPES = {
    "date": _DATE,
    "time": r"[0-9]{1,2}:[0-9]{2}:[0-9]{2}(\.[0-9]{1,3})?|[0-9]{2}:[0-9]{2}",
    "timestamp": f"{_DATE}([ T]{_TIME})?",
    "instant": f"{_DATE}[ T]{_TIME} ?(Z|UTC|[-+][0-9]{{2}}(:?[0-9]{{2}})?)",
    "local date": f"{LOCAL_DATE}.*",
}
_CELL_SHAPES = {
    "boolean": "(?i)true|false",
    "maybe thousands": r"-?[1-9][0-9]{0,2}(\.[0-9]{3})?|0",
    "local number": r"-?(0|[1-9][0-9]*)([.,][0-9]+)*",
}
_READ_AS = {"date": t.DATE, "time": DataType(Kind.TIME, 3), "timestamp": t.timestamp(), "instant": t.timestamp_ltz()}
_MONEY_SCALE, _DOUBLE_DIGITS = 4, 17


class Texts:
    def __init__(self, shapes: dict[str, str]) -> None:
        self._shapes = dict(shapes)
        """Those that all texts so far have."""
        self.seen = False
        self._digits = self._scale = self._significant = 0

    @staticmethod
    def of_cells() -> Texts:
        return Texts(_NUMBER_SHAPES | _TIME_SHAPES | _CELL_SHAPES)

    @staticmethod
    def of_numbers() -> Texts:
        return Texts(_NUMBER_SHAPES)

    @staticmethod
    def of_strings() -> Texts:
        return Texts(_TIME_SHAPES)

    def add(self, texts: pl.Series) -> None:
        if not self._shapes or texts.is_empty():
            return
        self.seen = True
        for name, pattern in list(self._shapes.items()):
            if not all(_all_fit(part, name, pattern) for part in (texts.head(20), texts)):
                del self._shapes[name]
        if "decimal" in self._shapes:
            self._digits = max(self._digits, _longest(texts.str.extract("([0-9]+)")))
            self._significant = max(
                self._significant, _longest(texts.str.replace(".", "", literal=True).str.strip_chars("-0"))
            )
        if self._shapes.keys() & {"decimal", "time", "timestamp", "instant"}:
            self._scale = max(self._scale, _longest(texts.str.extract(r"\.([0-9]+)")))

    def type(self, format_name: str, points_may_group: bool = False) -> tuple[DataType, str]:
        """With a note for the user, if there is a choice to make."""
        shapes, digits = self._shapes if self.seen else {}, self._digits + self._scale
        if "integer" in shapes:
            return t.BIGINT, ""
        if "maybe thousands" in shapes and points_may_group:
            return (
                t.STRING,
                "Is 1.234 a fraction or a thousand? Declare a number, with 'csv.thousands-separator' if need be.",
            )
        if "decimal" in shapes and (self._scale <= _MONEY_SCALE or self._significant > _DOUBLE_DIGITS):
            if digits > t.MAX_DECIMAL_DIGITS:
                return t.STRING, "No number type has so many digits."
            return t.decimal(18 if digits <= 18 else t.MAX_DECIMAL_DIGITS, self._scale), ""
        precision = max(-(-self._scale // 3) * 3, 3)
        plain = {
            "double": t.DOUBLE,
            "boolean": t.BOOLEAN,
            "date": t.DATE,
            "time": DataType(Kind.TIME, 3 if self._scale else 0),
            "timestamp": t.timestamp(precision),
            "instant": t.timestamp_ltz(precision),
        }
        if found := next((sql_type for name, sql_type in plain.items() if name in shapes), None):
            return found, ""
        if "local date" in shapes:
            return t.STRING, f"For a DATE or a TIMESTAMP, set '{format_name}.date-order' to 'DMY' or 'MDY'."
        if "local number" in shapes:
            return t.STRING, "For a number, set 'csv.decimal-separator' or 'csv.thousands-separator'."
        return t.STRING, ""


def _all_fit(texts: pl.Series, shape: str, pattern: str) -> bool:
    if not texts.str.contains(f"^(?:{pattern})$").all():
        return False
    if shape == "double":  # A code such as 12E345 is no number.
        return not (texts.cast(pl.Float64, strict=False).is_infinite() & ~texts.str.ends_with("y")).any()
    target = t.BIGINT if shape == "integer" else _READ_AS.get(shape)
    return target is None or not parse_values(texts.unique(), target).null_count()


def _longest(texts: pl.Series) -> int:
    return int(texts.str.len_bytes().fill_null(0).to_numpy().max())
