"""Expressions. Each holds the tree that the parser would build for its SQL, and is bound by the table that uses it.

A few kinds of node have no SQL, such as `as` and `asc`. The tables' own operations take those out first.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

from tailrace.common import datatypes as t
from tailrace.common.expressions import Literal, literal
from tailrace.jobmanager.binder.function_calls import parts_of
from tailrace.jobmanager.sql import Syntax
from tailrace.table._built_ins import BuiltIns
from tailrace.table._keywords import (
    JsonExistsOnError,
    JsonOnNull,
    JsonQueryOnEmptyOrError,
    JsonQueryWrapper,
    JsonType,
    JsonValueOnEmptyOrError,
    TimeIntervalUnit,
    TimePointUnit,
)
from tailrace.table._summary import summary
from tailrace.table._syntax import called, column, constant, literal_syntax, node, refusal, token, type_syntax, words
from tailrace.table.type_classes import DataType

__all__ = [
    "Expression",
    "JsonExistsOnError",
    "JsonOnNull",
    "JsonQueryOnEmptyOrError",
    "JsonQueryWrapper",
    "JsonType",
    "JsonValueOnEmptyOrError",
    "TimeIntervalUnit",
    "TimePointUnit",
]


def syntax_of(value: object) -> Syntax:
    """Of an expression, or of a Python value as a literal."""
    return value.syntax if isinstance(value, Expression) else literal_syntax(value)


def built(kind: str, *operands: object) -> Expression:
    return Expression(node(kind, *map(syntax_of, operands)))


def function_call(name: str, *args: object) -> Expression:
    return Expression(called(name, *map(syntax_of, args)))


def on_event(behaviour: str, event: str, default: object = None) -> Syntax:
    """A clause of a JSON function, such as NULL ON ERROR."""
    if behaviour == "DEFAULT":
        return node("default_on", syntax_of(default), words(event))
    return node("behaviour_on", words(behaviour), words(event))


class _Derived:
    """A property that wraps the expression's tree."""

    def __init__(self, wrap: Callable[[Syntax], Syntax]) -> None:
        self._wrap = wrap

    def __get__(self, instance: Expression, owner: type) -> Expression:
        return self if instance is None else Expression(self._wrap(instance.syntax))


def _marked(kind: str) -> _Derived:
    return _Derived(lambda value: node(kind, value))


def _is(truth: str, negated: bool = False) -> _Derived:
    return _Derived(lambda value: node("is", value, words("NOT") if negated else None, words(truth)))


def _cast_to(sql_type: str) -> _Derived:
    return _Derived(lambda value: node("cast", words("CAST"), value, type_syntax(sql_type)))


def _interval(length: int, sql_type: t.DataType = t.INTERVAL_MILLIS) -> _Derived:
    def times(count: Syntax) -> Syntax:
        match count:
            case Syntax("constant", [Literal(int() as number)]):
                return constant(literal(number * length, sql_type))
        return node("binary", constant(literal(length, sql_type)), words("*"), count)

    return _Derived(times)


def _operator(symbol: str, reflected: bool = False) -> Callable[[Expression, Any], Expression]:
    def apply(this: Expression, other: Any) -> Expression:
        left, right = map(syntax_of, (other, this) if reflected else (this, other))
        if symbol in ("plus", "and", "or"):
            return Expression(node(symbol, left, right))
        return Expression(
            called(symbol, left, right) if symbol == "POWER" else node("binary", left, words(symbol), right)
        )

    return apply


class Expression(BuiltIns):
    """A value that is computed for each row. Python's operators build larger ones, and `&`, `|` and `~` are the logic.

    >>> from tailrace.table.expressions import col
    >>> str((col("price") * 2).alias("twice"))
    "as(times(price, 2), 'twice')"
    """

    def __init__(self, syntax: Syntax) -> None:
        self.syntax = syntax

    def __class_getitem__(cls, value_type: object) -> type[Expression]:
        """PyFlink's annotations may say `Expression[int]`."""
        return cls

    __add__, __radd__ = _operator("plus"), _operator("plus", True)
    __sub__, __rsub__ = _operator("-"), _operator("-", True)
    __mul__, __rmul__ = _operator("*"), _operator("*", True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", True)
    __mod__, __rmod__ = _operator("%"), _operator("%", True)
    __pow__, __rpow__ = _operator("POWER"), _operator("POWER", True)
    __and__, __rand__ = _operator("and"), _operator("and", True)
    __or__, __ror__ = _operator("or"), _operator("or", True)
    __lt__, __le__, __gt__, __ge__ = _operator("<"), _operator("<="), _operator(">"), _operator(">=")
    __eq__, __ne__ = _operator("="), _operator("<>")  # type: ignore[assignment]
    __hash__ = object.__hash__
    __iter__ = None  # Or `__getitem__` would make it endless.

    is_null, is_not_null = _is("NULL"), _is("NULL", True)
    is_true, is_not_true = _is("TRUE"), _is("TRUE", True)
    is_false, is_not_false = _is("FALSE"), _is("FALSE", True)
    to_date, to_time, to_timestamp = _cast_to("DATE"), _cast_to("TIME"), _cast_to("TIMESTAMP(3)")

    year = years = _interval(12, t.INTERVAL_MONTHS)
    quarter = quarters = _interval(3, t.INTERVAL_MONTHS)
    month = months = _interval(1, t.INTERVAL_MONTHS)
    week = weeks = _interval(604_800_000)
    day = days = _interval(86_400_000)
    hour = hours = _interval(3_600_000)
    minute = minutes = _interval(60_000)
    second = seconds = _interval(1_000)
    milli = millis = _interval(1)

    asc, desc, flatten = _marked("asc"), _marked("desc"), _marked("flatten")
    start, end, rowtime, proctime = _marked("start"), _marked("end"), _marked("rowtime"), _marked("proctime")

    def __neg__(self) -> Expression:
        return built("negative", self)

    def __abs__(self) -> Expression:
        return self.abs

    def __invert__(self) -> Expression:
        """As in PyFlink, this is IS NOT TRUE, which makes NULL true. `not_` leaves it NULL."""
        return self.is_not_true

    def __bool__(self) -> NoReturn:
        raise refusal(
            "An expression is neither true nor false until the job runs.",
            "Write (a > 1) & (b < 2), with | for `or` and ~ for `not`.",
        )

    def __getattr__(self, name: str) -> Expression:
        if name.startswith("__") or name == "syntax":
            raise AttributeError(name)
        return self.get(name)

    def __str__(self) -> str:
        return summary(self.syntax)

    __repr__ = __str__

    def _passed_to(self, function: str, *others: Any) -> Expression:
        if function in ("LIKE", "SIMILAR"):
            return Expression(node(function.lower(), self.syntax, None, *map(syntax_of, others)))
        return built("position", self, *others) if function == "POSITION" else function_call(function, self, *others)

    def alias(self, name: str, *extra_names: str) -> Expression:
        """Several names are for the columns of a function that gives a row or a table."""
        return Expression(node("as", self.syntax, *map(token, (name, *extra_names))))

    def as_argument(self, name: str) -> Expression:
        return Expression(node("named_argument", token(name), self.syntax))

    def get(self, name_or_index: str | int) -> Expression:
        """A field of a ROW. Numbers count from 0."""
        if isinstance(name_or_index, int):
            return Expression(node("field_number", self.syntax, name_or_index))
        return Expression(node("field", self.syntax, token(name_or_index)))

    def at(self, index: Any) -> Expression:
        """An element of an array, counted from 1, or the value of a map's key."""
        return built("subscript", self, index)

    __getitem__ = at

    def cast(self, data_type: DataType | str) -> Expression:
        return Expression(node("cast", words("CAST"), self.syntax, type_syntax(data_type)))

    def try_cast(self, data_type: DataType | str) -> Expression:
        return Expression(node("cast", words("TRY_CAST"), self.syntax, type_syntax(data_type)))

    def between(self, lower_bound: Any, upper_bound: Any) -> Expression:
        return Expression(node("between", self.syntax, None, None, syntax_of(lower_bound), syntax_of(upper_bound)))

    def not_between(self, lower_bound: Any, upper_bound: Any) -> Expression:
        return built("not", self.between(lower_bound, upper_bound))

    def in_(self, first_element_or_table: Any, *remaining_elements: Any) -> Expression:
        from tailrace.table.table import Table

        if isinstance(first_element_or_table, Table) and not remaining_elements:
            return Expression(node("in_query", self.syntax, None, node("planned", first_element_or_table._node)))
        items = map(syntax_of, (first_element_or_table, *remaining_elements))
        return Expression(node("in_list", self.syntax, None, *items))

    def then(self, if_true: Any, if_false: Any) -> Expression:
        return Expression(node("case", None, built("when", self, if_true).syntax, syntax_of(if_false)))

    @property
    def distinct(self) -> Expression:
        """After an aggregate, as in `col("user").count.distinct`."""
        if self.syntax.kind != "call" or not parts_of(self.syntax).args:
            raise refusal("`distinct` follows an aggregate.", 'Write it as col("a").count.distinct.')
        name, _, *rest = self.syntax.children
        return Expression(Syntax("call", [name, words("DISTINCT"), *rest], self.syntax.text, self.syntax.at))

    def over(self, alias: Expression) -> Expression:
        """This aggregate over a window of `Table.over_window`."""
        return Expression(node("over", self.syntax, token(name_of(alias))))

    def log(self, base: Any = None) -> Expression:
        return self.ln if base is None else function_call("LOG", base, self)

    def extract(self, time_interval_unit: TimeIntervalUnit) -> Expression:
        unit = column(time_interval_unit.value)
        return Expression(node("keyword_call", words("EXTRACT"), unit, words("FROM"), self.syntax))

    def floor(self, time_interval_unit: TimeIntervalUnit | None = None) -> Expression:
        return self._rounded("FLOOR", time_interval_unit)

    def ceil(self, time_interval_unit: TimeIntervalUnit | None = None) -> Expression:
        return self._rounded("CEIL", time_interval_unit)

    def _rounded(self, function: str, unit: TimeIntervalUnit | None) -> Expression:
        if unit is None:
            return function_call(function, self)
        return Expression(node("keyword_call", words(function), self.syntax, words("TO"), column(unit.value)))

    def is_json(self, json_type: JsonType | None = None) -> Expression:
        return Expression(node("is_json", self.syntax, None, json_type and words(json_type.value)))

    def json_exists(self, path: str, on_error: JsonExistsOnError | None = None) -> Expression:
        return self._json("JSON_EXISTS", path, *([on_event(on_error.value, "ERROR")] if on_error else []))

    def json_value(
        self,
        path: str,
        returning_type: DataType | str = "STRING",
        on_empty: JsonValueOnEmptyOrError = JsonValueOnEmptyOrError.NULL,
        default_on_empty: Any = None,
        on_error: JsonValueOnEmptyOrError = JsonValueOnEmptyOrError.NULL,
        default_on_error: Any = None,
    ) -> Expression:
        empty, error = (
            on_event(on_empty.value, "EMPTY", default_on_empty),
            on_event(on_error.value, "ERROR", default_on_error),
        )
        return self._json("JSON_VALUE", path, node("returning", type_syntax(returning_type)), empty, error)

    def json_query(
        self,
        path: str,
        wrapping_behavior: JsonQueryWrapper = JsonQueryWrapper.WITHOUT_ARRAY,
        on_empty: JsonQueryOnEmptyOrError = JsonQueryOnEmptyOrError.NULL,
        on_error: JsonQueryOnEmptyOrError = JsonQueryOnEmptyOrError.NULL,
    ) -> Expression:
        wrapper = node("wrapper", *words(wrapping_behavior.value).children)
        return self._json(
            "JSON_QUERY", path, wrapper, on_event(on_empty.value, "EMPTY"), on_event(on_error.value, "ERROR")
        )

    def _json(self, function: str, path: str, *clauses: Syntax) -> Expression:
        return Expression(called(function, self.syntax, syntax_of(path), clauses=clauses))


def name_of(reference: Expression | str) -> str:
    """Of a column or a window, which is given as `col("name")` or as its name."""
    match reference if isinstance(reference, str) else syntax_of(reference):
        case str() as name:
            return name
        case Syntax("column", [path]):
            return str(path.texts[0])
    raise refusal(f"A name is wanted here, not {reference}.", 'Write col("name").')
