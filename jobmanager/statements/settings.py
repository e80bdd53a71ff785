"""SET and RESET."""

from __future__ import annotations

import warnings

from tailrace.common import datatypes as t
from tailrace.common.config import OPTIONS
from tailrace.common.errors import located, nearest
from tailrace.common.options import masked
from tailrace.common.plan.node import Field
from tailrace.jobmanager.sql import Syntax
from tailrace.jobmanager.statements.listing import DONE, Listing


def run(config: dict[str, str], statement: Syntax) -> Listing:
    match statement.kind, statement.texts:
        case "set", [key, value]:
            with located(statement.children[1].at):
                assign(config, key, value)
        case "set", []:
            rows = [[key, masked(key, value)] for key, value in sorted(config.items())]
            return Listing([Field("key", t.STRING), Field("value", t.STRING)], rows)
        case "reset", [key]:
            config.pop(key, None)
        case _:
            config.clear()
    return DONE


def assign(config: dict[str, str], key: str, value: str) -> None:
    """Flink has hundreds of options that mean nothing here, so an unknown one is kept. A likely slip gets a warning."""
    if key in OPTIONS:
        OPTIONS[key].read({key: value})
    elif close := nearest(key, OPTIONS, cutoff=0.9):
        warnings.warn(f"The option '{key}' is unknown, and has no effect. Did you mean '{close}'?", stacklevel=3)
    config[key] = value
