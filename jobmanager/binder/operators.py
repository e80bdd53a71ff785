"""Columns, operators and the other expressions that are not written as calls."""

from __future__ import annotations

from tailrace.common import datatypes as t
from tailrace.common.datatypes import Kind
from tailrace.common.expressions import NULL, Call, Column, Expr
from tailrace.common.functions import call, cast
from tailrace.common.functions.registry import FUNCTIONS
from tailrace.jobmanager.binder.function_calls import call_named
from tailrace.jobmanager.binder.scope import Scope, binds_expression, field_of_row
from tailrace.jobmanager.binder.type_names import bind_type
from tailrace.jobmanager.sql import Syntax

WITHOUT_PARENTHESES = {"CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP", "LOCALTIME", "LOCALTIMESTAMP", "PI"}


def negated_if(negation: Syntax | None, condition: Expr) -> Expr:
    return call("NOT", condition) if negation else condition


@binds_expression("column")
def _column(scope: Scope, syntax: Syntax) -> Expr:
    (name,) = syntax.children
    if name.words in WITHOUT_PARENTHESES & FUNCTIONS.keys() and not scope.has_column(name.texts[0]):
        return call_named(scope, syntax, name.words, [])
    return scope.resolve(syntax, name.texts)


@binds_expression("field")
def _field(scope: Scope, syntax: Syntax) -> Expr:
    row, name = syntax.children
    return field_of_row(scope.bind(row), name.text, name)


@binds_expression("and", "or", "not", "array", "map", "row", "position")
def _named_by_kind(scope: Scope, syntax: Syntax) -> Expr:
    return call(syntax.kind.upper(), *scope.bind_all(syntax.children))


@binds_expression("binary")
def _binary(scope: Scope, syntax: Syntax) -> Expr:
    left, operator, right = syntax.children
    a, b = scope.bind(left), scope.bind(right)
    return _equals(a, b) if operator.words == "=" else call(operator.words.replace("!=", "<>"), a, b)


def _equals(a: Expr, b: Expr) -> Expr:
    """Rows that are written out are compared field by field, so a NULL field can leave the answer open."""
    match a, b:
        case Call("ROW", left), Call("ROW", right) if len(left) == len(right):
            return call("AND", *map(_equals, left, right))
    return call("=", a, b)


@binds_expression("subscript")
def _subscript(scope: Scope, syntax: Syntax) -> Expr:
    whole, index = scope.bind(syntax.children[0]), syntax.children[1]
    if whole.type.kind is not Kind.ROW:
        return call("SUBSCRIPT", whole, scope.bind(index))
    wanted = f"the name of a field, or its number from 1 to {len(whole.type.names)}"
    field = scope.constant(index, t.TEXTS | t.INTEGERS, wanted)
    name = field if isinstance(field, str) else dict(enumerate(whole.type.names, 1)).get(field)
    if name is None:
        raise index.error(f"This must be {wanted}.")
    return field_of_row(whole, name, index)


@binds_expression("is")
def _is(scope: Scope, syntax: Syntax) -> Expr:
    value, negation, truth = syntax.children
    return negated_if(negation, call("IS " + truth.words.replace("UNKNOWN", "NULL"), scope.bind(value)))


@binds_expression("is_distinct")
def _is_distinct(scope: Scope, syntax: Syntax) -> Expr:
    left, negation, right = syntax.children
    return negated_if(negation, call("IS DISTINCT FROM", scope.bind(left), scope.bind(right)))


@binds_expression("between")
def _between(scope: Scope, syntax: Syntax) -> Expr:
    value, negation, symmetry, *bounds = syntax.children
    tested, (low, high) = scope.bind(value), scope.bind_all(bounds)
    inside = call("AND", call(">=", tested, low), call("<=", tested, high))
    if symmetry and symmetry.words == "SYMMETRIC":
        inside = call("OR", inside, call("AND", call(">=", tested, high), call("<=", tested, low)))
    return negated_if(negation, inside)


@binds_expression("in_list")
def _in_list(scope: Scope, syntax: Syntax) -> Expr:
    value, negation, *items = syntax.children
    tested, listed = scope.bind(value), scope.bind_all(items)
    if isinstance(tested, Call) and tested.name == "ROW":
        return negated_if(negation, call("OR", *(_equals(tested, item) for item in listed)))
    return negated_if(negation, call("IN", tested, *listed))


@binds_expression("like", "similar")
def _like(scope: Scope, syntax: Syntax) -> Expr:
    value, negation, *pattern = syntax.children
    return negated_if(negation, call(syntax.kind.upper(), *scope.bind_all([value, *filter(None, pattern)])))


@binds_expression("case")
def _case(scope: Scope, syntax: Syntax) -> Expr:
    operand, *branches, otherwise = syntax.children
    subject, args = operand and scope.bind(operand), []
    for branch in branches:
        *tests, result = branch.children
        if subject:
            args.append(call("=" if len(tests) == 1 else "IN", subject, *scope.bind_all(tests)))
        elif len(tests) == 1:
            args.append(scope.condition(tests[0], "WHEN"))
        else:
            raise tests[1].error("WHEN takes one condition.", "Join several with OR.")
        args.append(scope.bind(result))
    return call("CASE", *args, scope.bind(otherwise) if otherwise else NULL)


@binds_expression("cast")
def _cast(scope: Scope, syntax: Syntax) -> Expr:
    name, operand, target = syntax.children
    value = scope.bind(operand)
    # Even a cast to its own type makes a time attribute a plain timestamp.
    is_time = isinstance(value, Column) and scope.node.fields[value.index].time is not None
    return cast(value, bind_type(target), name.words, always=is_time)


@binds_expression("input_column")
def _input_column(scope: Scope, syntax: Syntax) -> Expr:
    """What `*` expands to: a column by number, since its name may be ambiguous."""
    return scope.node.column(syntax.children[0])
