"""What the binder and the planner know of a user's function."""

from __future__ import annotations

import functools
import typing
from collections.abc import Sequence

import msgspec

from tailrace.common.datatypes import DataType, Kind
from tailrace.common.expressions import Expr, Literal
from tailrace.common.user_code import Code

Role = typing.Literal["scalar", "table", "aggregate", "table aggregate"]
FuncType = typing.Literal["general", "pandas", "polars"]


class UserFunction(msgspec.Struct, frozen=True):
    name: str
    role: Role
    code: Code
    result: DataType
    """For a function that gives a table, an ARRAY of ROWs."""
    func_type: FuncType = "general"
    params: tuple[DataType, ...] | None = None
    """None if it takes anything."""
    row_names: tuple[str, ...] | None = None
    """If set, it gets all its arguments as one row with these names."""

    @property
    def gives_table(self) -> bool:
        return self.role in ("table", "table aggregate")

    def leading(self, args: Sequence[Expr]) -> tuple[Expr, ...]:
        """The arguments of a call in a plan. The first is a symbol that reads as the name, and carries the function."""
        return (Literal(self.name, DataType(Kind.SYMBOL, names=(msgspec.json.encode(self).decode(),))), *args)

    @staticmethod
    @functools.lru_cache(64)
    def of(symbol: Expr) -> UserFunction:
        return msgspec.json.decode(symbol.type.names[0], type=UserFunction)
