"""The aggregate functions that pick values, or gather them into a text, a collection or a bitmap."""

from __future__ import annotations

from tailrace.common import datatypes as t
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import SqlError
from tailrace.common.expressions import TRUE, Call, Expr, Literal, literal, text
from tailrace.common.functions.aggregates import Keep, aggregate
from tailrace.common.functions.calls import call, cast
from tailrace.common.functions.json_building import CONSTRUCTORS
from tailrace.common.functions.signatures import ANY, TEXT, any_of, cast_from, takes
from tailrace.common.functions.statistics import count, count_distinct

_BITMAP = DataType(Kind.BITMAP)
_COMMA = text(",")
_ON_NULL = {"NULL ON NULL": True, "ABSENT ON NULL": False}
_ONE_OF_THEM = takes(ANY, gives=DataType.or_null)


@aggregate("FIRST_VALUE(value)", _ONE_OF_THEM, "The first value to arrive that is not NULL.")
def first_value(keep: Keep, value: Expr) -> Expr:
    return keep("first", value.type.or_null(), value)


@aggregate("LAST_VALUE(value)", _ONE_OF_THEM, "The last value to arrive that is not NULL.")
def last_value(keep: Keep, value: Expr) -> Expr:
    return keep("last", value.type.or_null(), value)


@aggregate("SINGLE_VALUE(value)", _ONE_OF_THEM, "The value in a group's only row. A second row fails the job.")
def single_value(keep: Keep, value: Expr) -> Expr:
    several = call(">", keep("count", t.BIGINT.not_null(), distinct=False), literal(1, t.BIGINT))
    return call("SINGLE VALUE", first_value(keep, value), several, text("SINGLE_VALUE"))


@aggregate(
    "ARRAY_AGG(value [RESPECT NULLS | IGNORE NULLS])",
    takes(ANY, gives=t.array),
    "The values in order of arrival, or NULL if there are none.",
    null_clauses={"RESPECT NULLS": True, "IGNORE NULLS": False},
)
def array_agg(keep: Keep, value: Expr, keeps_nulls: bool = True) -> Expr:
    return keep("array_with_nulls" if keeps_nulls else "array", t.array(value.type), value)


@aggregate(
    "LISTAGG(text [, separator])",
    takes(TEXT, optional=[TEXT], gives=t.STRING),
    "The texts in order of arrival, with a comma or the separator between them.",
)
def listagg(keep: Keep, value: Expr, separator: Expr = _COMMA) -> Expr:
    if not isinstance(separator, Literal):
        raise SqlError("The separator of LISTAGG must be a literal.", "Write one such as ', '.")
    return call("ARRAY_JOIN", array_agg(keep, value, keeps_nulls=False), separator)


@aggregate(
    "COLLECT(value)", takes(ANY, gives=lambda value: t.multiset(value).not_null()), "How often each value occurs."
)
def collect(keep: Keep, value: Expr) -> Expr:
    return keep("multiset", t.multiset(value.type), value)


def _json(value: Expr) -> Expr:
    if isinstance(value, Call) and value.name in CONSTRUCTORS:
        return value
    return call("COALESCE", call("JSON_STRING", value), text("null"))


def _enclosed(opening: str, texts: Expr, closing: str) -> Expr:
    return call("CONCAT", text(opening), call("COALESCE", call("ARRAY_JOIN", texts, _COMMA), text("")), text(closing))


def _counted(value: Expr, keeps_nulls: bool) -> Expr:
    return TRUE if keeps_nulls else call("NOT", call("IS NULL", value))


@aggregate(
    "JSON_ARRAYAGG(value [ABSENT ON NULL | NULL ON NULL])",
    takes(ANY, gives=t.STRING.not_null()),
    "A JSON array of the values, in order of arrival.",
    null_clauses=_ON_NULL,
)
def json_arrayagg(keep: Keep, value: Expr, keeps_nulls: bool = False) -> Expr:
    return _enclosed("[", keep("array", t.array(t.STRING), _json(value), where=_counted(value, keeps_nulls)), "]")


@aggregate(
    "JSON_OBJECTAGG([KEY] text VALUE value [NULL ON NULL | ABSENT ON NULL])",
    takes(TEXT, ANY, gives=t.STRING.not_null()),
    "A JSON object with a member for each row. A key that is NULL, or repeats, fails the job.",
    null_clauses=_ON_NULL,
)
def json_objectagg(keep: Keep, key: Expr, value: Expr, keeps_nulls: bool = True) -> Expr:
    member = call("CONCAT", _json(key), text(":"), _json(value))
    return _enclosed("{", keep("members", t.array(t.STRING), key, member, where=_counted(value, keeps_nulls)), "}")


_AS_INT = cast_from({Kind.TINYINT, Kind.SMALLINT, Kind.INT}, t.INT)


@aggregate("BITMAP_BUILD_AGG(int)", takes(_AS_INT, gives=_BITMAP), "A bitmap of the numbers.")
def bitmap_build(keep: Keep, number: Expr) -> Expr:
    return call("BITMAP_BUILD", keep("array", t.array(t.INT), number, distinct=True))


@aggregate("BITMAP_BUILD_CARDINALITY_AGG(int)", takes(_AS_INT, gives=t.BIGINT), "How many different numbers there are.")
def bitmap_build_cardinality(keep: Keep, number: Expr) -> Expr:
    return call("NULLIF", count_distinct(keep, number), literal(0, t.BIGINT))


def _declare_bitmap_operation(operation: str, numbers: str) -> None:
    bitmap, accumulator = any_of({Kind.BITMAP}, _BITMAP), f"bitmap_{operation.lower()}"

    @aggregate(f"BITMAP_{operation}_AGG(bitmap)", takes(bitmap, gives=_BITMAP), f"A bitmap of the {numbers}.")
    def combined(keep: Keep, value: Expr) -> Expr:
        return keep(accumulator, _BITMAP, value)

    @aggregate(f"BITMAP_{operation}_CARDINALITY_AGG(bitmap)", takes(bitmap, gives=t.BIGINT), f"Counts the {numbers}.")
    def cardinality(keep: Keep, value: Expr) -> Expr:
        if operation == "AND":  # Any row may change which numbers count, so they are listed.
            return cast(call("BITMAP_CARDINALITY", combined(keep, value)), t.BIGINT)
        some = call(">", count(keep, value), literal(0, t.BIGINT))
        return call("CASE", some, keep(f"{accumulator}_size", t.BIGINT, value), literal(None, t.BIGINT))


_declare_bitmap_operation("AND", "numbers that are in all of the bitmaps")
_declare_bitmap_operation("OR", "numbers that are in any of the bitmaps")
_declare_bitmap_operation("XOR", "numbers that are in an odd number of the bitmaps")
