"""Building calls: choose an overload, cast the arguments, and fold what is constant."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from msgspec.structs import replace

from tailrace.common import datatypes as t
from tailrace.common.batch import Batch
from tailrace.common.coercion import as_decimal
from tailrace.common.config import Config
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import DataError, SqlError, suggest
from tailrace.common.expressions import Call, Column, Expr, Literal, literal, rewrite, walk
from tailrace.common.functions.program import Program, column_of
from tailrace.common.functions.registry import FUNCTIONS, entry_of
from tailrace.common.functions.signatures import Signature


def call(name: str, *args: Expr) -> Expr:
    if name not in FUNCTIONS:
        raise SqlError(f"There is no function {name}.", suggest(name, FUNCTIONS))
    for overload, entry in FUNCTIONS[name].items():
        if signature := entry.rule(args):
            result = signature.result
            if entry.nulls != "by rule":
                propagated = entry.nulls == "propagate" and any(arg.type.nullable for arg in args)
                result = result.or_null(propagated or entry.nulls == "possible")
            return Call(entry.name, fitted(args, signature), result, overload)
    raise mismatch(name, args, [entry.usage for entry in FUNCTIONS[name].values()])


def fitted(args: tuple[Expr, ...], signature: Signature) -> tuple[Expr, ...]:
    return tuple([cast(arg, param) for arg, param in zip(args, signature.params, strict=True)])


def mismatch(name: str, args: tuple[Expr, ...], usages: list[str]) -> SqlError:
    given = ", ".join(str(arg.type.bare()) for arg in args[:20])
    return SqlError(
        f"{name} cannot take ({given}).", f"Use it as {' or '.join(usages)}, with CAST where a type differs."
    )


def cast(value: Expr, target: DataType, name: str = "CAST", *, always: bool = False) -> Expr:
    """`value` as `target`. With the name TRY_CAST, a value that does not convert becomes NULL."""
    if not always and value.type.kind is target.kind and value.type.bare() == target.bare():
        return value
    if isinstance(value, Literal) and _keeps_value(value, target):
        return literal(value.value, target)
    for overload, entry in FUNCTIONS[name].items():
        if entry.rule([value, Literal(None, target)]):
            return Call(name, (value,), target.or_null(value.type.nullable or name != "CAST"), overload)
    raise SqlError(f"{value.type.bare()} cannot be cast to {target.bare()}.")


def _keeps_value(constant: Literal, target: DataType) -> bool:
    """Whether a cast only widens a literal. Long IN lists and VALUES would be slow to cast one by one."""
    source = constant.type
    if source.kind is Kind.NULL:
        return True
    if source.kind in t.TEXTS:
        return target.kind is Kind.VARCHAR and source.precision <= target.precision
    if source.kind in t.EXACT_NUMBERS and target.kind in t.EXACT_NUMBERS:
        narrow, wide = as_decimal(source), as_decimal(target)
        fits = narrow.scale <= wide.scale and narrow.precision - narrow.scale <= wide.precision - wide.scale
        return fits and (source.kind in t.INTEGERS or target.kind is Kind.DECIMAL)
    return False


def folded(expression: Expr, config: Config) -> Expr:
    """`expression` with its constant scalar parts computed. One that fails is left, as no row may ever reach it."""
    constant: dict[Expr, bool] = {}

    def is_constant(node: Expr) -> bool:
        if not isinstance(node, Call):
            return isinstance(node, Literal)
        if node not in constant:
            foldable = not node.function and entry_of(node).deterministic
            constant[node] = foldable and all([is_constant(arg) for arg in node.args])  # noqa: C419
        return constant[node]

    def fold(node: Expr) -> Expr | None:
        if not isinstance(node, Call) or not _has_literals(node.type) or not is_constant(node):
            return None
        return computed.get(node) or next(iter(_computed(node, Batch([], 1), config)), node)

    calls = [node for node in walk(expression) if isinstance(node, Call)]
    computed = _casts_of_literals(calls, config)
    return rewrite(expression, fold) if calls else expression


def _has_literals(sql_type: DataType) -> bool:
    return not sql_type.children and sql_type.kind is not Kind.BITMAP


def _casts_of_literals(calls: list[Call], config: Config) -> dict[Call, Literal]:
    """Like casts are computed as one column: a long IN list of dates would take seconds one by one."""
    alike: dict[Call, dict[Call, Any]] = defaultdict(dict)
    for node in calls:
        match node:
            case Call("CAST", [Literal() as given]) if _has_literals(given.type) and _has_literals(node.type):
                alike[replace(node, args=(Column(0, given.type),))][node] = given.value
    computed: dict[Call, Literal] = {}
    for on_column, casts in alike.items():
        batch = Batch([column_of(list(casts.values()), on_column.args[0].type)], len(casts))
        computed.update(zip(casts, _computed(on_column, batch, config), strict=False))
    return computed


def _computed(node: Call, batch: Batch, config: Config) -> list[Literal]:
    """The value for each row, or nothing if one of them fails."""
    try:
        (column,) = Program([node], ["value"], config)(batch)
    except DataError:
        return []
    values = (column if node.type.kind is Kind.DECIMAL else column.to_physical()).to_list()
    return [
        Literal(literal(value, node.type).stored, node.type.or_null(node.type.nullable or value is None))
        for value in values
    ]
