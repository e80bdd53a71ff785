"""How large a statement may grow while it is bound.

Short SQL can stand for a huge plan: each of a chain of views may double the columns, the joins or an expression.
"""

from __future__ import annotations

from tailrace.common.datatypes import DataType
from tailrace.common.errors import SqlError
from tailrace.common.expressions import Call, Expr
from tailrace.common.plan.node import Node

MAX_OPERATIONS = 20_000
MAX_CHAIN = 2_000
MAX_COLUMNS = 20_000
MAX_COLUMNS_IN_ALL = 1_000_000
MAX_CALLS = 50_000
MAX_TYPE_PARTS = 20_000
MAX_TYPE_LEVELS = 100
_SPLIT = "Split it up, and write the intermediate results to tables."


class Limits:
    """Measures each part of a statement once."""

    def __init__(self) -> None:
        self._chains: dict[Node, int] = {}
        self._columns = 0
        self._calls: dict[Expr, int] = {}
        self._types: dict[DataType, tuple[int, int]] = {}

    def check_plan(self, node: Node) -> int:
        """Returns the length of the longest chain of operations that ends in `node`."""
        if node not in self._chains:
            self._chains[node] = 1 + max([0, *(self.check_plan(each) for each in node.inputs)])
            self._columns += len(node.fields)
            _check(len(node.fields), MAX_COLUMNS, "This has more than {} columns.", "Select only those you need.")
            _check(self._chains[node], MAX_CHAIN, "The query chains more than {} operations.", _SPLIT)
            _check(len(self._chains), MAX_OPERATIONS, "The statement needs more than {} operations.", _SPLIT)
            _check(self._columns, MAX_COLUMNS_IN_ALL, "The statement's steps have more than {} columns in all.", _SPLIT)
        return self._chains[node]

    def check_expression(self, expression: Expr) -> int:
        """Returns the number of its calls. BETWEEN, for one, repeats its operand, which then counts twice."""
        if not isinstance(expression, Call):
            return 0
        if expression not in self._calls:
            self._check_type(expression.type)
            self._calls[expression] = calls = 1 + sum([self.check_expression(arg) for arg in expression.args])
            _check(calls, MAX_CALLS, "This expression makes more than {} calls.", "Compute its parts in a subquery.")
        return self._calls[expression]

    def _check_type(self, sql_type: DataType) -> tuple[int, int]:
        if sql_type not in self._types:
            inner = [self._check_type(child) for child in sql_type.children]
            parts, levels = 1 + sum(each for each, _ in inner), 1 + max((each for _, each in inner), default=0)
            _check(parts, MAX_TYPE_PARTS, "The type of this value has more than {} parts.")
            _check(levels, MAX_TYPE_LEVELS, "The type of this value nests more than {} levels deep.")
            self._types[sql_type] = parts, levels
        return self._types[sql_type]


def _check(amount: int, limit: int, cause: str, fix: str = "") -> None:
    if amount > limit:
        raise SqlError(cause.format(f"{limit:,}"), fix)
