"""The functions that start an expression. `call` reaches every other built-in function by its SQL name."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from tailrace.common.expressions import literal
from tailrace.common.functions.registry import FUNCTIONS
from tailrace.jobmanager.sql import Syntax, parse_expression
from tailrace.table._built_ins import BuiltIns, with_parameters
from tailrace.table._syntax import called, column, constant, node, refusal
from tailrace.table.expression import (
    Expression,
    JsonOnNull,
    TimePointUnit,
    built,
    function_call,
    on_event,
    syntax_of,
)
from tailrace.table.type_classes import DataType, sql_type_of

# Without `json`, as in PyFlink: programs that import * also use the module of that name.
__all__ = [
    "CURRENT_RANGE", "CURRENT_ROW", "UNBOUNDED_RANGE", "UNBOUNDED_ROW", "and_", "array", "atan2", "call", "call_sql",
    "coalesce", "col", "concat", "concat_ws", "convert_tz", "current_database", "current_date", "current_time",
    "current_timestamp", "current_watermark", "date_format", "descriptor", "e", "from_unixtime", "if_then_else",
    "json_array", "json_array_agg", "json_object", "json_object_agg", "json_string", "lag", "lead", "lit",
    "local_time", "local_timestamp", "log", "map_", "map_from_arrays", "negative", "not_", "null_of", "or_", "pi",
    "rand", "rand_integer", "range_", "row", "row_interval", "source_watermark", "temporal_overlaps",
    "timestamp_diff", "to_date", "to_timestamp", "to_timestamp_ltz", "unix_timestamp", "uuid", "with_all_columns",
    "with_columns", "without_columns",
]  # fmt: skip

UNBOUNDED_ROW = Expression(Syntax("unbounded", [], "UNBOUNDED_ROW"))
UNBOUNDED_RANGE = Expression(Syntax("unbounded", [], "UNBOUNDED_RANGE"))
CURRENT_ROW = Expression(Syntax("current_row", [], "CURRENT_ROW"))
CURRENT_RANGE = Expression(Syntax("current_row", [], "CURRENT_RANGE"))


def _function(name: str, parameters: str = "") -> Callable[..., Expression]:
    return with_parameters(name, parameters, lambda *args: function_call(name, *args))


atan2 = _function("ATAN2", "y x")
coalesce = _function("COALESCE", "*args")
concat = _function("CONCAT", "first *others")
concat_ws = _function("CONCAT_WS", "separator first *others")
convert_tz = _function("CONVERT_TZ", "date_str tz_from tz_to")
current_database = _function("CURRENT_DATABASE")
current_date = _function("CURRENT_DATE")
current_time = _function("CURRENT_TIME")
current_timestamp = _function("CURRENT_TIMESTAMP")
current_watermark = _function("CURRENT_WATERMARK", "rowtimeAttribute")
date_format = _function("DATE_FORMAT", "timestamp format")
e = _function("E")
from_unixtime = _function("FROM_UNIXTIME", "unixtime format?")
json = _function("JSON", "value")
json_string = _function("JSON_STRING", "value")
lag = _function("LAG", "expr offset? default?")
lead = _function("LEAD", "expr offset? default?")
local_time = _function("LOCALTIME")
local_timestamp = _function("LOCALTIMESTAMP")
map_from_arrays = _function("MAP_FROM_ARRAYS", "key value")
pi = _function("PI")
rand = _function("RAND", "seed?")
source_watermark = _function("SOURCE_WATERMARK")
to_date = _function("TO_DATE", "date_str format?")
to_timestamp = _function("TO_TIMESTAMP", "timestamp_str format?")
to_timestamp_ltz = _function("TO_TIMESTAMP_LTZ", "*args")
unix_timestamp = _function("UNIX_TIMESTAMP", "date_str? format?")
uuid = _function("UUID")


def col(name: str) -> Expression:
    """A column, or all of them for "*"."""
    return Expression(node("star", text="*") if name == "*" else column(name))


def lit(v: Any, data_type: DataType | str | None = None) -> Expression:
    """Without a type, an int is an INT if it fits and a BIGINT if not, a float is a DOUBLE, and a str is a CHAR."""
    if data_type is None:
        return Expression(syntax_of(v))
    return null_of(data_type) if v is None else lit(v).cast(data_type)


def null_of(data_type: DataType | str) -> Expression:
    return Expression(constant(literal(None, sql_type_of(data_type))))


def call(f: str | Callable[..., Expression], *args: Any) -> Expression:
    """A built-in or registered function by its name, or a user-defined function itself."""
    if not isinstance(f, str):
        if not callable(f):
            raise refusal(f"`call` takes a function or its name, not {f!r}.")
        return f(*args)
    # Flink also knows the built-in functions by the names of its Java methods, such as upperCase.
    method = re.sub("(?<=[a-z])([A-Z])", r"_\1", f).lower()
    if args and f != f.lower() and f.upper() not in FUNCTIONS and "_" in method and method in vars(BuiltIns):
        found: Expression = getattr(lit(args[0]), method)
        return found if isinstance(found, Expression) else found(*args[1:])
    return function_call(f, *args)


def call_sql(sql_expression: str) -> Expression:
    """A scalar expression in SQL."""
    return Expression(node("shown", parse_expression(sql_expression), text=f"[{sql_expression}]"))


def and_(predicate0: Any, predicate1: Any, *predicates: Any) -> Expression:
    return built("and", predicate0, predicate1, *predicates)


def or_(predicate0: Any, predicate1: Any, *predicates: Any) -> Expression:
    return built("or", predicate0, predicate1, *predicates)


def not_(expression: Any) -> Expression:
    return built("not", expression)


def if_then_else(condition: Any, if_true: Any, if_false: Any) -> Expression:
    return lit(condition).then(if_true, if_false)


def negative(v: Any) -> Expression:
    return -lit(v)


def log(v: Any, base: Any = None) -> Expression:
    return lit(v).log(base)


def rand_integer(bound: Any, seed: Any = None) -> Expression:
    return function_call("RAND_INTEGER", *([bound] if seed is None else [seed, bound]))


def array(head: Any, *tail: Any) -> Expression:
    return built("array", head, *tail)


def row(head: Any, *tail: Any) -> Expression:
    return built("table_row", head, *tail)


def map_(key: Any, value: Any, *tail: Any) -> Expression:
    return built("map", key, value, *tail)


def timestamp_diff(time_point_unit: TimePointUnit, time_point1: Any, time_point2: Any) -> Expression:
    """How many whole units the second time is after the first."""
    return function_call("TIMESTAMPDIFF", col(time_point_unit.value), time_point1, time_point2)


def temporal_overlaps(
    left_time_point: Any, left_temporal: Any, right_time_point: Any, right_temporal: Any
) -> Expression:
    """Whether two periods meet. Each is a start, and an end or a length."""
    return built(
        "overlaps", built("row", left_time_point, left_temporal), built("row", right_time_point, right_temporal)
    )


def json_object(on_null: JsonOnNull = JsonOnNull.NULL, *args: Any) -> Expression:
    """The `args` are keys and values in turn."""
    if len(args) % 2:
        raise refusal("json_object takes a value after each key.")
    return _json("JSON_OBJECT", on_null, *(built("key_value", *args[at : at + 2]) for at in range(0, len(args), 2)))


def json_object_agg(on_null: JsonOnNull, key_expr: Any, value_expr: Any) -> Expression:
    return _json("JSON_OBJECTAGG", on_null, built("key_value", key_expr, value_expr))


def json_array(on_null: JsonOnNull = JsonOnNull.ABSENT, *args: Any) -> Expression:
    return _json("JSON_ARRAY", on_null, *args)


def json_array_agg(on_null: JsonOnNull, item_expr: Any) -> Expression:
    return _json("JSON_ARRAYAGG", on_null, item_expr)


def _json(function: str, on_null: JsonOnNull, *args: Any) -> Expression:
    if not isinstance(on_null, JsonOnNull):
        raise refusal(f"The first argument of {function.lower()} is JsonOnNull.NULL or JsonOnNull.ABSENT.")
    return Expression(called(function, *map(syntax_of, args), clauses=[on_event(on_null.value, "NULL")]))


def descriptor(*column_names: str) -> Expression:
    return function_call("DESCRIPTOR", *map(col, column_names))


def row_interval(rows: int) -> Expression:
    """The length of a window, in rows."""
    return built("row_interval", rows)


def range_(start: str | int, end: str | int) -> Expression:
    """For `with_columns`: the columns from one to another, both included, by name or counted from 1."""
    return built("range", start, end)


def with_all_columns() -> Expression:
    return col("*")


def with_columns(head: Any, *tails: Any) -> Expression:
    """Stands for several columns, which are given as `col`, as numbers from 1, or with `range_`."""
    return built("with_columns", head, *tails)


def without_columns(head: Any, *tails: Any) -> Expression:
    return built("without_columns", head, *tails)
