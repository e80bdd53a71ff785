"""Typed columns from JSON values, with Flink's conversions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from tailrace.common import arrays, physical
from tailrace.common import datatypes as t
from tailrace.common.arrays import Flags, Ints
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.formats import BadRecord, _fields
from tailrace.common.formats._spelling import Spelling, advice
from tailrace.common.formats._text_values import parse_values
from tailrace.common.formats.json.settings import FAIL_ON_MISSING, IGNORE_ERRORS, TIMESTAMPS, Settings
from tailrace.common.functions._lists import Elements, to_maps
from tailrace.common.json_text import documents
from tailrace.common.json_text.fragments import Fragments
from tailrace.common.json_text.tokens import ARRAY, ESCAPED, FALSE, MINUS, MISSING, NUMBER, OBJECT, PLUS, STRING, TRUE
from tailrace.common.plan.node import Field

_RECORDS_SAMPLED = 100


class ColumnReader:
    """`lines` always holds the line of each value, and a nested field is named by its path."""

    def __init__(self, settings: Settings, counters: Counter[str], remark: Callable[[str], None]) -> None:
        self._settings = settings
        self._counters = counters
        self._remark = remark
        self._spelling = Spelling.of(settings.options)
        self._sampled: set[str] = set()

    def begin(self) -> None:
        """The next records are the first of a file."""
        self._sampled = set()

    def fields(
        self, objects: Fragments, members: Sequence[Fragments], fields: Sequence[Field], lines: Ints, path: str = ""
    ) -> list[pl.Series]:
        """The columns for some members of objects."""
        if FAIL_ON_MISSING.read(self._settings.options):
            for field, member in zip(fields, members, strict=True):
                if (missing := (member.kinds == MISSING) & (objects.kinds == OBJECT)).any():
                    fix = f"Add it, or remove {self._settings.spelt(FAIL_ON_MISSING)} to read it as NULL."
                    raise BadRecord(int(lines[missing.argmax()]), f"The field `{path}{field.name}` is missing.", fix)
        if path not in self._sampled and (rows := np.flatnonzero(objects.kinds == OBJECT)[:_RECORDS_SAMPLED]).size:
            self._sampled.add(path)
            absent = [field.name for field, member in zip(fields, members, strict=True) if not member.kinds[rows].any()]
            if absent:
                declared = [field.name for field in (fields if path else self._settings.fields)]
                self._check_letter_case(objects.take(rows), absent, declared, lines[rows], path)
        return [
            self._column(member, Field(path + field.name, field.type), lines)
            for field, member in zip(fields, members, strict=True)
        ]

    def _check_letter_case(
        self, objects: Fragments, absent: Sequence[str], declared: Sequence[str], lines: Ints, path: str
    ) -> None:
        """Keys match by case. In Flink, a slip in a column's name silently gives NULLs."""
        by_lower_case = {name.lower(): name for name in absent}
        keys, _, counts = objects.checked().entries()
        spellings = keys.texts()
        if not path and len(spellings) and not spellings.is_in(declared).any():
            self._remark("The first records of a file have none of the columns, and so give rows of NULLs.")
        for key, line in zip(spellings, lines.repeat(counts).tolist(), strict=True):
            if key not in declared and (name := by_lower_case.pop(key.lower(), None)):
                if not self._settings.ignore_errors:
                    cause = f"The first records have no field `{path}{name}`, but they have `{path}{key}`."
                    raise BadRecord(line, cause, f"Letter case matters in JSON. Declare it as `{key}`.")
                self._counters[f"files whose field `{path}{key}` is not read into `{path}{name}`"] += 1

    def _column(self, values: Fragments, field: Field, lines: Ints) -> pl.Series:
        kind = field.type.kind
        if kind in t.TEXTS:
            return values.texts()
        if kind is Kind.NULL or not values.present.any():
            return physical.nulls(field.type, len(values))
        if field.type.children:
            column = self._nested(values, field, lines)
        elif kind is Kind.BOOLEAN:
            column = self._booleans(values, field)
        elif kind is Kind.VARIANT:
            column = _variants(values)
        elif kind in t.TIMESTAMPS:
            column = _scalars(self._timestamps(values, field), field.type, self._spelling)
        else:
            column = _scalars(values, field.type, self._spelling)
        if column.null_count() and (bad := values.present & ~arrays.validity(column)).any():
            if kind is Kind.DECIMAL:  # As in Flink, a number that is too large is no error.
                too_large = arrays.validity(values.only(bad).texts().cast(pl.Float64, strict=False))
                self._counters[f"values too large for `{field.name}` read as NULL"] += int(too_large.sum())
                bad &= ~too_large
            self._reject(bad, values, field, lines)
        return column

    def _nested(self, values: Fragments, field: Field, lines: Ints) -> pl.Series:
        children = field.type.children
        if field.type.kind is Kind.ARRAY:
            elements, counts = values.elements()
            column = self._column(elements, Field(f"{field.name}[]", children[0]), lines.repeat(counts))
            return arrays.lists_of(column, counts, values.kinds == ARRAY)
        if field.type.kind is Kind.ROW:
            members, sound = values.members(field.type.names)
            fields = [Field(*pair) for pair in zip(field.type.names, children, strict=True)]
            rows = arrays.struct_of(self.fields(values, members, fields, lines, f"{field.name}."))
            return rows if sound.all() else arrays.gather([rows], np.where(sound, np.arange(len(sound)), -1))[0]
        keys, items, counts = values.entries()
        owners = np.arange(len(values)).repeat(counts)
        entries = [keys.texts(), self._column(items, Field(f"{field.name}[]", children[1]), lines[owners])]
        return to_maps(Elements(arrays.struct_of(entries), owners, values.kinds == OBJECT))

    def _booleans(self, values: Fragments, field: Field) -> pl.Series:
        """In Flink all that is not true is false, even 1."""
        truths, others = values.kinds == TRUE, values.kinds > FALSE
        if others.any():
            spelt = parse_values(values.only(others).texts(), t.BOOLEAN)
            truths |= arrays.truths(spelt)
            if unclear := int((others & ~arrays.validity(spelt)).sum()):
                self._counters[f"values of `{field.name}` that are neither true nor false, read as FALSE"] += unclear
        return arrays.from_numbers(truths.view(np.int8), pl.Boolean(), values.present)

    def _timestamps(self, values: Fragments, field: Field) -> Fragments:
        """Where errors are ignored, Flink reads all spellings but its own as NULL, and a job's results must stay."""
        is_instant = field.type.kind is Kind.TIMESTAMP_LTZ
        if not self._settings.ignore_errors or self._spelling.date_order != "YMD":
            return _zoned(values) if is_instant else values
        data, starts, ends = values.data, values.spans[::2], values.spans[1::2]
        sign = data[ends - 6]
        zoned = (data[ends - 1] == ord("Z")) | (((sign == PLUS) | (sign == MINUS)) & (ends - starts > 21))
        separated = data[starts + 10] == ord(self._settings.before_time)
        usual = (separated & (zoned == is_instant)) | (values.kinds == ESCAPED)
        if (values.present & ~usual).any():
            self._remark(
                f"As errors are ignored, `{field.name}` is NULL where it does not follow "
                f"{self._settings.spelt(TIMESTAMPS)}, or has {'no' if is_instant else 'a'} zone."
            )
        return values.only(usual)

    def _reject(self, bad: Flags, values: Fragments, field: Field, lines: Ints) -> None:
        if not bad.any():
            return
        if self._settings.ignore_errors:
            self._counters["bad fields read as NULL"] += int(bad.sum())
            return
        row = int(bad.argmax())
        text = values.take(np.array([row])).texts().item()
        fix = advice(text, field.type, self._settings.format)
        if field.type.kind is Kind.TIMESTAMP_LTZ and parse_values(pl.Series([text]), field.type).null_count() == 0:
            fix = "It names no zone: add Z or an offset, or declare it as TIMESTAMP"
        raise BadRecord(
            int(lines[row]),
            f"The column `{field.name}` has {values.source(row)}, which is not a valid {field.type.bare()}.",
            f"{fix}; or set {self._settings.spelt(IGNORE_ERRORS)} = 'true' to read it as NULL.",
        )


def _zoned(values: Fragments) -> Fragments:
    """Those that end in a zone. Without one, a time could be any of many instants."""
    if (values.data[values.spans[1::2] - 1] == ord("Z"))[values.present].all():
        return values
    return values.only(arrays.truths(values.texts().str.contains(r":.*([Zz]|UTC|[+-][0-9:]+)\s*$")))


def _scalars(values: Fragments, target: DataType, spelling: Spelling) -> pl.Series:
    """NULL where a value is not of the type. A number may be in quotes."""
    if (plain := _fields.plain_values(values.data, values.spans, values.present, target)) is not None:
        return plain
    if target.kind in t.BINARIES:
        values = values.only(values.kinds >= STRING)
    texts = values.texts()
    if target.kind in t.FLOATS and (values.kinds <= NUMBER).all():
        return texts.cast(physical.dtype(target), strict=False)
    column = parse_values(spelling.usual(texts, target), target)
    if target.kind in t.INTERVALS | {Kind.INT, Kind.BIGINT}:
        fractions = (values.kinds == NUMBER) & ~arrays.validity(column)
        if fractions.any():
            whole = pl.select(_whole_part(pl.lit(values.only(fractions).texts()))).to_series()
            column = column.fill_null(whole.cast(column.dtype, strict=False))
    return column


def _whole_part(number: pl.Expr) -> pl.Expr:
    """It is cut from the text where it can be, since a double has too few digits."""
    scaled = pl.when(number.str.contains("[eE]")).then(number).cast(pl.Float64).cast(pl.Int64, strict=False)
    return number.str.extract(r"^(-?[0-9]+)\.[0-9]+$").cast(pl.Int64, strict=False).fill_null(scaled)


def _variants(values: Fragments) -> pl.Series:
    variants = [source and documents.variant_or_none(source, allow_duplicate_keys=True) for source in values.sources()]
    return pl.Series(variants, dtype=pl.String)
