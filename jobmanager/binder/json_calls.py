"""The JSON functions, whose clauses become arguments."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from tailrace.common import datatypes as t
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import located
from tailrace.common.expressions import NULL, Expr, literal, symbol
from tailrace.common.functions import call, cast
from tailrace.common.functions.json_building import CONSTRUCTORS
from tailrace.common.functions.registry import FUNCTIONS
from tailrace.jobmanager.binder.function_calls import parts_of
from tailrace.jobmanager.binder.operators import negated_if
from tailrace.jobmanager.binder.scope import Scope, binds_call, binds_expression
from tailrace.jobmanager.binder.type_names import bind_type
from tailrace.jobmanager.sql import Syntax

_VALUE_BEHAVIOURS = ("NULL", "ERROR", "DEFAULT")
_QUERY_BEHAVIOURS = ("NULL", "ERROR", "EMPTY ARRAY", "EMPTY OBJECT")


class _Clauses:
    """`events` tells which behaviours each ON clause may have. The first is the default."""

    def __init__(self, syntax: Syntax, events: Mapping[str, tuple[str, ...]], others: Collection[str] = ()) -> None:
        self.name, distinct, self.args, clauses = parts_of(syntax)
        self.usage = f"Write it as {next(iter(FUNCTIONS[self.name].values())).usage}."
        self.given: dict[str, Syntax] = {}
        self._syntax = syntax
        self._behaviours = {event: behaviours[0] for event, behaviours in events.items()}
        if distinct:
            raise syntax.error(f"{self.name} takes no DISTINCT.", self.usage)
        for clause in clauses:
            if clause.kind in ("default_on", "behaviour_on"):
                topic = clause.children[1].words
                self._behaviours[topic] = "DEFAULT" if clause.kind == "default_on" else clause.children[0].words
                fits = self._behaviours[topic] in events.get(topic, ())
            else:
                topic, fits = clause.kind, clause.kind in others
            if not fits or topic in self.given:
                raise clause.error(f"{self.name} cannot take this clause here.", self.usage)
            self.given[topic] = clause

    def behaviours(self) -> list[Expr]:
        return [symbol(behaviour) for behaviour in self._behaviours.values()]

    def text_and_path(self, scope: Scope) -> list[Expr]:
        if len(self.args) != 2:
            raise self._syntax.error(f"{self.name} takes a text and a path.", self.usage)
        return scope.bind_all(self.args)

    def returned(self) -> DataType:
        returned = bind_type(self.given["returning"].children[0]) if "returning" in self.given else t.STRING
        return t.STRING if returned.kind in t.TEXTS else returned.bare()


@binds_expression("is_json")
def _is_json(scope: Scope, syntax: Syntax) -> Expr:
    text, negation, kind = syntax.children
    return negated_if(negation, call("IS JSON", scope.bind(text), symbol(kind.words if kind else "VALUE")))


@binds_call("JSON_EXISTS")
def _exists(scope: Scope, syntax: Syntax) -> Expr:
    clauses = _Clauses(syntax, {"ERROR": ("FALSE", "TRUE", "UNKNOWN", "ERROR")})
    return call("JSON_EXISTS", *clauses.text_and_path(scope), *clauses.behaviours())


@binds_call("JSON_VALUE")
def _value(scope: Scope, syntax: Syntax) -> Expr:
    clauses = _Clauses(syntax, dict.fromkeys(["EMPTY", "ERROR"], _VALUE_BEHAVIOURS), ["returning"])
    returned = clauses.returned()
    if returned.kind not in t.TEXTS | t.NUMBERS | {Kind.BOOLEAN}:
        raise clauses.given["returning"].error(
            f"JSON_VALUE cannot return {returned}.", "Return a STRING and CAST it, or use JSON_QUERY."
        )
    given = (clauses.given.get(event) for event in ("EMPTY", "ERROR"))
    defaults = [scope.bind(each.children[0]) if each and each.kind == "default_on" else NULL for each in given]
    args = [*clauses.text_and_path(scope), *clauses.behaviours(), *(cast(each, returned) for each in defaults)]
    return call("JSON_VALUE", *args)


@binds_call("JSON_QUERY")
def _query(scope: Scope, syntax: Syntax) -> Expr:
    clauses = _Clauses(syntax, dict.fromkeys(["EMPTY", "ERROR"], _QUERY_BEHAVIOURS), ["returning", "wrapper"])
    returned, behaviours = clauses.returned(), clauses.behaviours()
    if returned not in (t.STRING, t.array(t.STRING)):
        raise clauses.given["returning"].error(f"JSON_QUERY cannot return {returned}.", clauses.usage)
    if returned.children and symbol("EMPTY OBJECT") in behaviours:
        raise syntax.error("JSON_QUERY cannot give an EMPTY OBJECT as an ARRAY.", "Use EMPTY ARRAY.")
    words = clauses.given["wrapper"].words.split() if "wrapper" in clauses.given else ["WITHOUT"]
    wrapper = next((word for word in words if word in ("WITHOUT", "CONDITIONAL")), "UNCONDITIONAL")
    return call("JSON_QUERY", *clauses.text_and_path(scope), *behaviours, symbol(wrapper), literal(None, returned))


@binds_call("JSON_ARRAY")
def _array(scope: Scope, syntax: Syntax) -> Expr:
    clauses = _Clauses(syntax, {"NULL": ("ABSENT", "NULL")})
    return call("JSON_ARRAY", *clauses.behaviours(), *(_member(scope, arg) for arg in clauses.args))


@binds_call("JSON_OBJECT")
def _object(scope: Scope, syntax: Syntax) -> Expr:
    clauses = _Clauses(syntax, {"NULL": ("NULL", "ABSENT")})
    args = clauses.behaviours()
    for pair in clauses.args:
        if pair.kind != "key_value":
            raise pair.error("JSON_OBJECT takes pairs of a key and a value.", clauses.usage)
        key, value = pair.children
        args += [scope.bind(key), _member(scope, value)]
    return call("JSON_OBJECT", *args)


@binds_call("JSON")
def _misplaced_json(scope: Scope, syntax: Syntax) -> Expr:
    raise syntax.error("JSON can only be a value of JSON_OBJECT or JSON_ARRAY.", "For a VARIANT, use PARSE_JSON.")


def _member(scope: Scope, syntax: Syntax) -> Expr:
    """A value of an object or an array. Text is quoted, unless it comes straight from a function that makes JSON."""
    name = parts_of(syntax).name if syntax.kind == "call" else ""
    with located(syntax.at):
        if name in CONSTRUCTORS:
            return call("JSON", binds_call.by_key[name](scope, syntax))
        return call("JSON", *scope.bind_all(_Clauses(syntax, {}).args)) if name == "JSON" else scope.bind(syntax)
