"""User-defined functions.

>>> @udf
... def domain(address: str) -> str:
...     return address.partition("@")[2]

Each of `udf`, `udtf`, `udaf` and `udtaf` wraps a function, or is a decorator. A result type that is left out is taken
from the function's type hint. With `func_type="pandas"` or `"polars"`, a function takes and gives whole columns.
"""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any, Self, TypeAlias, get_args

from msgspec.structs import replace

from tailrace.common import datatypes as t
from tailrace.common.datatypes import Kind
from tailrace.common.errors import SqlError
from tailrace.common.streaming import columns, hints
from tailrace.common.udf.declaration import FuncType, Role, UserFunction
from tailrace.common.udf.functions import (
    AggregateFunction,
    AsyncScalarFunction,
    FunctionContext,
    ImperativeAggregateFunction,
    ScalarFunction,
    TableAggregateFunction,
    TableFunction,
    UserDefinedFunction,
    result_method,
)
from tailrace.common.user_code import name_of, ship
from tailrace.jobmanager.binder.user_functions import GIVEN
from tailrace.table._syntax import node, refusal
from tailrace.table.expression import Expression, syntax_of
from tailrace.table.type_classes import DataType, sql_type_of

__all__ = [
    "AggregateFunction",
    "AsyncScalarFunction",
    "FunctionContext",
    "ImperativeAggregateFunction",
    "ScalarFunction",
    "TableAggregateFunction",
    "TableFunction",
    "UserDefinedFunction",
    "UserDefinedFunctionWrapper",
    "udaf",
    "udf",
    "udtaf",
    "udtf",
]

_Type: TypeAlias = DataType | str
_Types: TypeAlias = _Type | Iterable[_Type]


class UserDefinedFunctionWrapper:
    """A function with its types. Calling it with expressions gives an expression."""

    _role: Role
    _classes: tuple[type[UserDefinedFunction], ...]

    def __init__(
        self,
        func: Any,
        input_types: _Types | None = None,
        result: t.DataType | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
        func_type: FuncType = "general",
    ) -> None:
        self._check(func, func_type, deterministic)
        self._func = func
        self._name: str = name or getattr(func, "__name__", type(func).__name__)
        self._func_type = func_type
        self._deterministic = (
            func.is_deterministic() if isinstance(func, UserDefinedFunction) else deterministic is not False
        )
        self._params = None if input_types is None else tuple(_types(input_types))
        self._result = result or self._own_result()
        self.alias_names: tuple[str, ...] = ()

    def __call__(self, *args: Any) -> Expression:
        return self.call_with(args)

    def alias(self, *alias_names: str) -> Self:
        """This function, with names for the columns that it gives when it is passed whole rows."""
        aliased = copy.copy(self)
        aliased.alias_names = alias_names
        return aliased

    @functools.cached_property
    def declaration(self) -> UserFunction:
        """What a catalog holds. The function is pickled at its first use, so it may use what is defined after it."""
        code = ship(
            self._func, f"The function {name_of(self._func) if self._name == '<lambda>' else f'`{self._name}`'}"
        )
        result = self._result
        if self._role in ("table", "table aggregate"):
            result = t.array(result if result.kind is Kind.ROW else t.row(["f0"], [result]))
        if "aggregate" in self._role:
            result = result.or_null()  # A group may have no rows.
        return UserFunction(self._name, self._role, code, result, self._func_type, self._deterministic, self._params)

    def call_with(self, args: Iterable[Any], row_names: Iterable[str] | None = None) -> Expression:
        """With `row_names`, the function gets the arguments as one row."""
        function = replace(self.declaration, row_names=None if row_names is None else tuple(row_names))
        name = node("name", node(GIVEN, function, text=self._name))
        return Expression(node("call", name, None, node("arguments", *map(syntax_of, args)), None))

    def _check(self, func: Any, func_type: str, deterministic: bool | None) -> None:
        if func_type not in (func_types := ("general",) if "table" in self._role else get_args(FuncType)):
            raise ValueError(f"func_type must be one of {', '.join(func_types)}, not {func_type!r}.")
        may_be_plain = "aggregate" not in self._role or func_type != "general"
        if inspect.isclass(func) or not (isinstance(func, self._classes) or (may_be_plain and callable(func))):
            wanted = "a callable or " * may_be_plain + f"an instance of {self._classes[0].__name__}"
            raise TypeError(f"A {self._role} function must be {wanted}, not {func!r}.")
        if inspect.iscoroutinefunction(result_method(func)) and (self._role, func_type) != ("scalar", "general"):
            raise ValueError("Only a scalar function that takes one row at a time can be asynchronous.")
        if isinstance(func, UserDefinedFunction) and deterministic not in (None, func.is_deterministic()):
            raise ValueError(f"deterministic={deterministic} contradicts the function's `is_deterministic`.")

    def _own_result(self) -> t.DataType:
        if isinstance(self._func, ImperativeAggregateFunction) and (own := self._func.get_result_type()) is not None:
            return sql_type_of(own)
        try:
            return columns.sql_type_of(hints.type_of_result(result_method(self._func), many="table" in self._role))
        except SqlError:
            argument = "result_types" if self._role == "table" else "result_type"
            raise TypeError(f"`{self._name}` needs {argument}=..., or a type hint for what it returns.") from None


class UserDefinedScalarFunctionWrapper(UserDefinedFunctionWrapper):
    _role, _classes = "scalar", (ScalarFunction, AsyncScalarFunction)


class UserDefinedTableFunctionWrapper(UserDefinedFunctionWrapper):
    _role, _classes = "table", (TableFunction,)


class UserDefinedAggregateFunctionWrapper(UserDefinedFunctionWrapper):
    _role, _classes = "aggregate", (AggregateFunction,)


class UserDefinedTableAggregateFunctionWrapper(UserDefinedFunctionWrapper):
    _role, _classes = "table aggregate", (TableAggregateFunction,)


def udf(
    f: Any = None,
    input_types: _Types | None = None,
    result_type: _Type | None = None,
    deterministic: bool | None = None,
    name: str | None = None,
    func_type: FuncType = "general",
) -> Any:
    """A function that gives one value for each row."""
    return _wrap(UserDefinedScalarFunctionWrapper, f, input_types, _type(result_type), deterministic, name, func_type)


def udtf(
    f: Any = None,
    input_types: _Types | None = None,
    result_types: _Types | None = None,
    deterministic: bool | None = None,
    name: str | None = None,
) -> Any:
    """A function that gives any number of rows for each row. Their columns are f0, f1, ..., unless text names them."""
    if result_types is None or isinstance(result_types, str):
        result = _type(result_types)
    else:
        types = _types(result_types)
        result = t.row([f"f{index}" for index in range(len(types))], types)
    return _wrap(UserDefinedTableFunctionWrapper, f, input_types, result, deterministic, name)


def udaf(
    f: Any = None,
    input_types: _Types | None = None,
    result_type: _Type | None = None,
    accumulator_type: _Type | None = None,
    deterministic: bool | None = None,
    name: str | None = None,
    func_type: FuncType = "general",
) -> Any:
    """A function that gives one value for a group of rows. Accumulators are pickled, so their type is not needed."""
    return _wrap(
        UserDefinedAggregateFunctionWrapper, f, input_types, _type(result_type), deterministic, name, func_type
    )


def udtaf(
    f: Any = None,
    input_types: _Types | None = None,
    result_type: _Type | None = None,
    accumulator_type: _Type | None = None,
    deterministic: bool | None = None,
    name: str | None = None,
    func_type: FuncType = "general",
) -> Any:
    """A function that gives any number of rows for a group of rows, for `flat_aggregate`."""
    result = _type(result_type)
    return _wrap(UserDefinedTableAggregateFunctionWrapper, f, input_types, result, deterministic, name, func_type)


def wrapped(function: object) -> UserDefinedFunctionWrapper:
    """A function that knows its types, such as an AggregateFunction with `get_result_type`, needs no wrapping."""
    if isinstance(function, UserDefinedFunctionWrapper):
        return function
    for wrapper in UserDefinedFunctionWrapper.__subclasses__():
        if isinstance(function, wrapper._classes):
            return wrapper(function)
    raise refusal(
        f"A user-defined function is wanted here, not {function!r}.", "Wrap it with udf, udtf, udaf or udtaf."
    )


def _wrap(wrapper: Callable[..., UserDefinedFunctionWrapper], function: Any, *details: Any) -> Any:
    return (lambda decorated: wrapper(decorated, *details)) if function is None else wrapper(function, *details)


def _type(given: _Type | None) -> t.DataType | None:
    return None if given is None else sql_type_of(given)


def _types(given: _Types) -> list[t.DataType]:
    if not isinstance(given, DataType | str):
        return list(map(sql_type_of, given))
    only = sql_type_of(given)
    return list(only.children) if only.kind is Kind.ROW and not isinstance(given, str) else [only]
