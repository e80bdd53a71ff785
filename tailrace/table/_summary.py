"""Expressions as Flink's Table API prints them, as in `plus(a, 1)`."""

from __future__ import annotations

from tailrace.common.expressions import Literal
from tailrace.jobmanager.binder.function_calls import parts_of
from tailrace.jobmanager.sql import Syntax

_OPERATORS = {
    "=": "equals",
    "<>": "notEquals",
    "<": "lessThan",
    "<=": "lessThanOrEqual",
    ">": "greaterThan",
    ">=": "greaterThanOrEqual",
    "-": "minus",
    "*": "times",
    "/": "divide",
    "%": "mod",
}
_KINDS = {"negative": "minusPrefix", "case": "ifThenElse", "field": "get", "field_number": "get", "subscript": "at"}
_IN_CAPITALS = ("SOURCE_WATERMARK", "CURRENT_WATERMARK", "TO_TIMESTAMP_LTZ", "COALESCE", "IFNULL", "ARRAY_", "JSON_")


def summary(syntax: Syntax) -> str:
    match syntax:
        case Syntax("constant", [Literal() as constant]):
            return "null" if constant.value is None else str(constant.value).lower()
        case Syntax("STRING" | "NAME"):
            return "'" + syntax.text.replace("'", "''") + "'"
        case Syntax("column", [name]):
            return ".".join(name.texts)
        case Syntax("binary", [left, operator, right]):
            return _call(_OPERATORS[operator.words], left, right)
        case Syntax("is", [value, negation, truth]):
            return _call(f"is{'Not' * bool(negation)}{truth.words.title()}", value)
        case Syntax("cast", [name, value, target]):
            return f"{_camel(name.words)}({summary(value)}, {target.at.text})"
        case Syntax("call"):
            name, _, args, _ = parts_of(syntax)
            return _call(name if name.startswith(_IN_CAPITALS) else _camel(name), *args)
        case Syntax("when" | "name"):
            return ", ".join(map(summary, syntax.nodes()))
    return syntax.text or _call(_KINDS.get(syntax.kind) or _camel(syntax.kind), *syntax.nodes())


def _call(name: str, *args: Syntax) -> str:
    return f"{name}({', '.join(map(summary, args))})"


def _camel(name: str) -> str:
    return name[0].lower() + name.title().replace("_", "")[1:]
