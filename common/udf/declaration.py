"""What the binder and the planner know of a user's function."""

from __future__ import annotations

import typing

import msgspec

from tailrace.common.datatypes import DataType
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
    deterministic: bool = True
    params: tuple[DataType, ...] | None = None
    """None if it takes anything."""
    row_names: tuple[str, ...] | None = None
    """If set, it gets all its arguments as one row with these names."""

    @property
    def gives_table(self) -> bool:
        return self.role in ("table", "table aggregate")
