"""Between times and text or epoch numbers."""

from __future__ import annotations

import re
from collections.abc import Sequence

import polars as pl

from tailrace.common import arrays, physical
from tailrace.common import datatypes as t
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import SqlError
from tailrace.common.expressions import Expr, Literal
from tailrace.common.functions._calendar import DAY_MS
from tailrace.common.functions._date_patterns import DEFAULT_PATTERN, tokens_of
from tailrace.common.functions._date_reader import DateReader, Reading, read_or_guess
from tailrace.common.functions._date_writer import DateWriter
from tailrace.common.functions._moments import FIRST_MS, LAST_MS, millis, nanos_of_second
from tailrace.common.functions._repeats import Step, per_pattern, refused_while_planning
from tailrace.common.functions.cast_times import moment_of
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import (
    AS_BIGINT,
    INTEGER,
    NUMBER,
    TEXT,
    TIMESTAMP,
    Signature,
    TypeRule,
    takes,
)
from tailrace.common.zones import Zone

_UTC = Zone.named("UTC")
_JAVA_ZONES = {"PST": "America/Los_Angeles", "CST": "America/Chicago", "IST": "Asia/Kolkata", "JST": "Asia/Tokyo"}
_JAVA_ZONES |= {"CTT": "Asia/Shanghai", "AET": "Australia/Sydney", "ECT": "Europe/Paris", "BET": "America/Sao_Paulo"}
_LEGACY_DEFAULT = DateReader(DEFAULT_PATTERN, legacy=True)


def _with_pattern(rule: TypeRule, *, legacy: bool) -> TypeRule:
    """Also refuses a second argument that is a literal but no date pattern."""

    def checked(args: Sequence[Expr]) -> Signature | None:
        signature = rule(args)
        if signature and len(args) > 1 and isinstance(args[1], Literal):
            with refused_while_planning(f"Write it as in '{DEFAULT_PATTERN}'."):
                tokens_of(args[1].value or "", legacy=legacy)
        return signature

    return checked


def _zone_named(name: str) -> Zone:
    try:
        return Zone.named(_JAVA_ZONES.get(name, name))
    except ValueError as error:
        raise ValueError(f"'{name}' is not {error}.") from None


def _instants(reading: Reading, zone: Zone) -> pl.Series:
    """As the legacy dialect does, this takes a repeated time to be the later one."""
    return arrays.from_numbers(reading.instants(zone, later=True), valid=reading.valid)


@function(
    "DATE_FORMAT(timestamp, pattern)",
    _with_pattern(takes(TIMESTAMP, TEXT, gives=t.STRING), legacy=False),
    "The timestamp as text, by a Java pattern such as 'yyyy-MM-dd HH:mm:ss.SSS'.",
    nulls="possible",
)
def format_timestamp(call: Invocation, moment: pl.Expr, pattern: pl.Expr) -> pl.Expr:
    source = call.types[0]
    zone = call.zone if source.kind is Kind.TIMESTAMP_LTZ else _UTC
    # The writer reads a column of milliseconds as it is, which spares a step.
    columns = [moment] if source.precision <= 3 else [millis(moment, source), nanos_of_second(moment, source)]
    return per_pattern(call, lambda pattern: DateWriter(pattern, zone, legacy=False), columns, [pattern])


@function(
    "DATE_FORMAT(text, pattern)",
    _with_pattern(takes(TEXT, TEXT, gives=t.STRING), legacy=True),
    f"A text of the form {DEFAULT_PATTERN} in another form.",
    nulls="possible",
)
def reformat(call: Invocation, text: pl.Expr, pattern: pl.Expr) -> pl.Expr:
    instants = call.apply(lambda texts: _instants(_LEGACY_DEFAULT(texts), _UTC), text)
    return per_pattern(call, lambda pattern: DateWriter(pattern, _UTC, legacy=True), [instants], [pattern])


@function(
    "FROM_UNIXTIME(seconds [, pattern])",
    _with_pattern(takes(AS_BIGINT, optional=[TEXT], gives=t.STRING), legacy=True),
    "Seconds since 1970 as text, in the session's zone.",
    nulls="possible",
)
def from_unixtime(call: Invocation, seconds: pl.Expr, *pattern: pl.Expr) -> pl.Expr:
    def prepare(pattern: str = DEFAULT_PATTERN) -> Step:
        return DateWriter(pattern, call.zone, legacy=True)

    return per_pattern(call, prepare, [seconds * 1000], pattern)


@function(
    "UNIX_TIMESTAMP(text [, pattern])",
    _with_pattern(takes(TEXT, optional=[TEXT], gives=t.BIGINT), legacy=True),
    "The seconds since 1970 of a time in the session's zone, or NULL if the text is no time.",
    nulls="possible",
)
def unix_timestamp(call: Invocation, text: pl.Expr, *pattern: pl.Expr) -> pl.Expr:
    def prepare(pattern: str = DEFAULT_PATTERN) -> Step:
        reader = DateReader(pattern, legacy=True)
        return lambda texts: _instants(reader(texts), call.zone)

    return per_pattern(call, prepare, [text], pattern).truncdiv(1000)


@function(
    "CONVERT_TZ(text, from_zone, to_zone)",
    takes(TEXT, TEXT, TEXT, gives=t.STRING),
    f"A time of the form {DEFAULT_PATTERN}, as the clocks of another zone show it.",
    nulls="possible",
)
def convert_zone(call: Invocation, text: pl.Expr, *zones: pl.Expr) -> pl.Expr:
    def prepare(source: str, target: str) -> Step:
        zone, write = _zone_named(source), DateWriter(DEFAULT_PATTERN, _zone_named(target), legacy=True)
        return lambda texts: write(_instants(_LEGACY_DEFAULT(texts), zone))

    return per_pattern(call, prepare, [text], zones)


@function(
    "TO_DATE(text [, pattern])",
    _with_pattern(takes(TEXT, optional=[TEXT], gives=t.DATE), legacy=True),
    "The date that a text shows, or NULL.",
    nulls="possible",
)
def to_date(call: Invocation, text: pl.Expr, *pattern: pl.Expr) -> pl.Expr:
    def prepare(given: str | None = None) -> Step:
        reader = DateReader("y[-M[-d]]", legacy=False) if given is None else DateReader(given, legacy=True)
        return lambda texts: (_instants(reader(texts), _UTC) // DAY_MS).cast(pl.Int32)

    return per_pattern(call, prepare, [text if pattern else text.str.extract(r"^ *([^ ]*)")], pattern)


def _read_timestamps(call: Invocation, pattern: str, zone: Zone) -> Step:
    """An offset in the text is ignored, as in Flink."""
    reader = None if pattern == DEFAULT_PATTERN else DateReader(pattern, legacy=False)

    def read(texts: pl.Series) -> pl.Series:
        reading = read_or_guess(reader, texts)
        instants = arrays.from_numbers(zone.to_instants(reading.local_ms), valid=reading.valid)
        if call.type.precision <= 3:
            return instants
        return pl.select(moment_of(pl.lit(instants), pl.lit(pl.Series(reading.nanos)), call.type)).to_series()

    return read


@function(
    "TO_TIMESTAMP(text [, pattern])",
    _with_pattern(takes(TEXT, optional=[TEXT], gives=t.timestamp(3)), legacy=False),
    "The timestamp that a text shows, or NULL.",
    nulls="possible",
)
def to_timestamp(call: Invocation, text: pl.Expr, *pattern: pl.Expr) -> pl.Expr:
    return per_pattern(call, lambda pattern=DEFAULT_PATTERN: _read_timestamps(call, pattern, _UTC), [text], pattern)


def _instant_from_number(args: Sequence[Expr]) -> Signature | None:
    signature = takes(NUMBER, optional=[INTEGER], gives=t.timestamp_ltz(3))(args)
    if signature and isinstance(digits := args[-1], Literal) and len(args) == 2 and digits.value is not None:
        if not 0 <= digits.value <= 9:
            raise SqlError(f"TO_TIMESTAMP_LTZ takes a precision from 0 to 9, not {digits.value}.")
        return Signature(signature.params, t.timestamp_ltz(max(3, digits.value)))
    return signature


@function(
    "TO_TIMESTAMP_LTZ(number [, precision])",
    _instant_from_number,
    "The instant that is a number of seconds (precision 0), milliseconds (3, the default) or finer units after 1970.",
    nulls="possible",
)
def instant_from_number(call: Invocation, number: pl.Expr, digits: pl.Expr | None = None) -> pl.Expr:
    def prepare(digits: int = 3) -> Step:
        if not 0 <= digits <= 9:
            raise ValueError(f"the precision must be from 0 to 9, not {digits}.")
        instant = _instant_of(pl.col("c0"), call.types[0], digits, call.type)
        return lambda numbers: arrays.frame_of([numbers]).select(instant).to_series()

    return per_pattern(call, prepare, [number], [] if digits is None else [digits])


def _instant_of(number: pl.Expr, source: DataType, digits: int, target: DataType) -> pl.Expr:
    """NULL outside the years 0 to 9999."""
    ticks_per_milli = physical.ticks_per_milli(target)
    ticks_per_second, kept_per_second = 1000 * ticks_per_milli, 10**target.precision
    if source.kind in t.FLOATS:
        number = (number.cast(pl.Float64) * 10.0 ** (target.precision - digits)).floor().cast(pl.Int128, strict=False)
        units_per_second = kept_per_second
    else:
        units_per_second = 10**digits
        number = physical.unscaled(number)
        number = number.truncdiv(pl.lit(10**source.scale, pl.Int128)) if source.scale else number
    first, last = (pl.lit(ms * units_per_second // 1000, pl.Int128) for ms in (FIRST_MS, LAST_MS))
    if units_per_second <= 10**6 and target.precision <= 6 and source.kind in t.INTEGERS:
        number, first, last = number.cast(pl.Int64), first.cast(pl.Int64), last.cast(pl.Int64)
    else:
        number = number.cast(pl.Int128)
    number = pl.when(number.is_between(first, last)).then(number)
    if units_per_second > kept_per_second:
        number, units_per_second = number // (units_per_second // kept_per_second), kept_per_second
    return physical.from_unscaled(number * (ticks_per_second // units_per_second), target)


def _instant_from_text(args: Sequence[Expr]) -> Signature | None:
    signature = _with_pattern(takes(TEXT, optional=[TEXT, TEXT], gives=t.timestamp_ltz(3)), legacy=False)(args)
    if signature and len(args) > 1 and isinstance(args[1], Literal):
        digits = max(map(len, re.findall("S+", args[1].value or "")), default=0)
        return Signature(signature.params, t.timestamp_ltz(min(max(3, digits), 9)))
    return signature


@function(
    "TO_TIMESTAMP_LTZ(text [, pattern [, zone]])",
    _instant_from_text,
    "The instant at which the clocks of a zone, by default UTC, show a text; or NULL.",
    nulls="possible",
)
def instant_from_text(call: Invocation, text: pl.Expr, *options: pl.Expr) -> pl.Expr:
    def prepare(pattern: str = DEFAULT_PATTERN, zone: str = "UTC") -> Step:
        return _read_timestamps(call, pattern, _zone_named(zone))

    return per_pattern(call, prepare, [text], options)
