"""Functions that take keywords between their arguments, or a time unit as one."""

from __future__ import annotations

from collections.abc import Collection

from tailrace.common import datatypes as t
from tailrace.common.datatypes import Kind
from tailrace.common.errors import suggest
from tailrace.common.expressions import Column, Expr, Literal, literal, symbol, text
from tailrace.common.functions import call, cast
from tailrace.common.functions._calendar import DAY_MS, UNIT_MILLIS, UNIT_MONTHS, UNIT_NANOS
from tailrace.common.plan.node import Time
from tailrace.jobmanager.binder.function_calls import parts_of
from tailrace.jobmanager.binder.scope import Scope, binds_call, binds_expression
from tailrace.jobmanager.sql import Syntax

_FORMS = {
    "EXTRACT": "field FROM time",
    "SUBSTRING": "text FROM start [FOR length]",
    "OVERLAY": "text PLACING other FROM start [FOR length]",
    "TRIM": "characters FROM text",
    **dict.fromkeys(["FLOOR", "CEIL", "CEILING"], "time TO unit"),
}
_UNIT_SYNONYMS = {"DAYOFWEEK": "DOW", "DAYOFYEAR": "DOY"}
_UNITS = [*UNIT_MONTHS, *UNIT_MILLIS]


def _unit(syntax: Syntax, known: Collection[str] = ()) -> Literal:
    """The parser took the unit for a column."""
    if syntax.kind != "column":
        raise syntax.error("A time unit is needed here.", "Write one such as DAY, without quotes.")
    name = syntax.children[0].words.removeprefix("SQL_TSI_").removesuffix("S")
    if known and name not in known:
        raise syntax.error(f"{name} is not a time unit that can be used here.", suggest(name, known))
    return symbol(_UNIT_SYNONYMS.get(name, name))


@binds_expression("keyword_call")
def _keyword_call(scope: Scope, syntax: Syntax) -> Expr:
    name, args = syntax.children[0].words, syntax.children[1::2]
    keywords = [keyword.words for keyword in syntax.children[2::2]]
    if name not in _FORMS:
        raise syntax.error(f"{name} takes no {keywords[0]}.", "Put commas between its arguments.")
    expected = [word for word in _FORMS[name].replace("[", "").split() if word.isupper()]
    if keywords not in (expected, [word for word in expected if word != "FOR"]):
        raise syntax.error(f"{name} cannot take {' and '.join(keywords)}.", f"Write it as {name}({_FORMS[name]}).")
    if name == "EXTRACT":
        return call(name, _unit(args[0]), scope.bind(args[1]))
    if keywords == ["TO"]:
        return call(name, scope.bind(args[0]), _unit(args[1]))
    return call("BTRIM", *scope.bind_all(args[::-1])) if name == "TRIM" else call(name, *scope.bind_all(args))


@binds_expression("trim")
def _trim(scope: Scope, syntax: Syntax) -> Expr:
    name, side, characters, value = syntax.children
    if name.words != "TRIM":
        raise syntax.error(f"Only TRIM takes {side.words}.")
    function = {"BOTH": "BTRIM", "LEADING": "LTRIM", "TRAILING": "RTRIM"}[side.words]
    return call(function, scope.bind(value), scope.bind(characters) if characters else text(" "))


@binds_expression("overlaps")
def _overlaps(scope: Scope, syntax: Syntax) -> Expr:
    periods = []
    for period in syntax.children:
        if period.kind != "row" or len(period.children) != 2:
            raise period.error("OVERLAPS compares two periods.", "Write each as (start, end) or (start, interval).")
        start, end = scope.bind_all(period.children)
        end = call("+", start, end) if end.type.kind in t.INTERVALS else end
        ordered = call("<=", start, end)
        periods.append((call("CASE", ordered, start, end), call("CASE", ordered, end, start)))
    (start, end), (other_start, other_end) = periods
    return call("AND", call(">=", end, other_start), call(">=", other_end, start))


def _arguments(syntax: Syntax, *names: str) -> list[Syntax]:
    name, distinct, args, clauses = parts_of(syntax)
    if distinct or clauses or len(args) != len(names):
        raise syntax.error(f"{name} cannot take these arguments.", f"Write it as {name}({', '.join(names)}).")
    return args


@binds_call("TIMESTAMPADD")
def _timestamp_add(scope: Scope, syntax: Syntax) -> Expr:
    """Becomes `time + interval`, in which the planner can see the bounds of an interval join."""
    unit, *args = _arguments(syntax, "unit", "count", "time")
    name, (count, moment) = _unit(unit, _UNITS).value, scope.bind_all(args)
    if count.type.kind not in t.INTEGERS | {Kind.NULL}:
        raise args[0].error(f"TIMESTAMPADD takes a whole number of units, not {count.type.bare()}.")
    if moment.type.kind not in t.TIMESTAMPS | {Kind.DATE, Kind.TIME, Kind.NULL}:
        raise args[1].error(f"TIMESTAMPADD adds to a date, a time or a timestamp, not to {moment.type.bare()}.")
    if name in UNIT_MONTHS:
        one = literal(UNIT_MONTHS[name], t.INTERVAL_MONTHS)
    else:
        one = literal(UNIT_MILLIS[name], t.INTERVAL_MILLIS)
        if moment.type.kind is Kind.DATE and one.value < DAY_MS:
            moment = cast(moment, t.timestamp(6))
    return call("+", moment, call("*", one, cast(count, t.BIGINT)))


@binds_call("TIMESTAMPDIFF")
def _timestamp_diff(scope: Scope, syntax: Syntax) -> Expr:
    unit, *moments = _arguments(syntax, "unit", "start", "end")
    return call("TIMESTAMPDIFF", _unit(unit, [*_UNITS, *UNIT_NANOS]), *scope.bind_all(moments))


@binds_call("CURRENT_WATERMARK")
def _current_watermark(scope: Scope, syntax: Syntax) -> Expr:
    (argument,) = _arguments(syntax, "rowtime")
    column = scope.bind(argument)
    if not isinstance(column, Column) or scope.node.fields[column.index].time is not Time.ROWTIME:
        raise argument.error("CURRENT_WATERMARK needs a rowtime attribute.", "Pass a column that has a WATERMARK.")
    return call("CURRENT_WATERMARK", column)
