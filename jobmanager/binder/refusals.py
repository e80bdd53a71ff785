"""Flink's functions that tailrace does not have, and why."""

from __future__ import annotations

from typing import NoReturn

from tailrace.jobmanager.binder.scope import binds_call, binds_table_function
from tailrace.jobmanager.sql import Syntax

_OBJECTS = ("it works on instances of Java classes", "Use a ROW.")
_MODELS = ("it calls a model through a Java provider", "Call the model from a Python function.")

REFUSED = {
    "OBJECT_OF": _OBJECTS,
    "OBJECT_UPDATE": _OBJECTS,
    "ML_PREDICT": _MODELS,
    "ML_EVALUATE": _MODELS,
    "VECTOR_SEARCH": ("it searches through a Java connector", "Query the index from a Python table function."),
    "PRINT": ("it is a debugging aid of Flink's planner", "Write to a table with the connector 'print'."),
}
"""The reason and the fix, by name."""


def _declare(name: str, reason: str, fix: str) -> None:
    def refuse(_where: object, syntax: Syntax) -> NoReturn:
        raise syntax.error(f"{name} is not supported: {reason}.", fix)

    binds_call(name)(refuse)
    binds_table_function(name)(refuse)


for _name, (_reason, _fix) in REFUSED.items():
    _declare(_name, _reason, _fix)
