"""Writes functions.md and options.md from the declarations. Run it after adding or changing a function or an option."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import tailrace
from tailrace.common import config, connectors, formats, options
from tailrace.common.formats.csv import dialect
from tailrace.common.functions.aggregates import AGGREGATES, AggregateFunction
from tailrace.common.functions.registry import FUNCTIONS, Function
from tailrace.common.options import Option
from tailrace.common.plan.late_rows import LATE_ROWS_TABLE
from tailrace.common.zones import Zone
from tailrace.jobmanager.binder.over_functions import OVER_FUNCTIONS
from tailrace.jobmanager.binder.refusals import REFUSED

_FUNCTIONS_INTRODUCTION = """\
# Functions

<!-- Written by generate_reference.py. Change the declarations in common/functions/, and run it. -->

The built-in functions have Flink's names, types and results. A NULL argument gives NULL unless said otherwise.
They work on whole columns. The few marked † run Python once for each distinct value in a batch, and so are slower.
"""

_SECTIONS = {  # By the modules that declare them.
    "Comparisons and conditions": ["comparison", "logic"],
    "Casts": ["casts"],
    "Numbers": ["arithmetic", "decimals", "rounding", "mathematics", "randomness"],
    "Text": ["strings", "text_search", "characters", "printf", "addresses"],
    "Patterns": ["like", "regexp"],
    "Hashes and encodings": ["digests", "hash_code"],
    "Dates and times": ["clock", "time_arithmetic", "time_fields", "time_text"],
    "Arrays, maps and rows": ["containers", "array_functions", "map_functions"],
    "Bitmaps": ["bitmaps"],
    "JSON": ["json_paths", "json_building"],
}
_INTERNAL = ["single_value"]

_BOUND_BY_SYNTAX = {
    "TIMESTAMPADD(unit, count, time)": "The time that is `count` units later.",
    "CURRENT_DATABASE()": "The name of the database in use.",
    "GROUPING(key, ...), GROUPING_ID(key, ...), GROUP_ID()": "Which grouping set a row belongs to.",
    "TUMBLE, HOP, CUMULATE, SESSION": "Windows, in FROM. All but CUMULATE can also stand in GROUP BY.",
    "TUMBLE_START, _END, _ROWTIME, _PROCTIME": "The bounds of a window in GROUP BY. So too for HOP and SESSION.",
    "UNNEST(collection)": "In FROM, a row for each element.",
    "TO_CHANGELOG, FROM_CHANGELOG": "In FROM, a table's changes as rows, and back.",
    "FIRST, LAST, PREV, NEXT, CLASSIFIER, MATCH_ROWTIME, MATCH_PROCTIME": "The rows of a match, in MATCH_RECOGNIZE.",
}

_OPTIONS_INTRODUCTION = """\
# Options

<!-- Written by generate_reference.py. Change the declarations of the options, and run it. -->

A duration is written like `500 ms`, `10 s`, `5 min`, `1 h` or `2 d`, and a size like `64kb`, `128mb` or `1gb`.
"""
_JOB_OPTIONS = (
    "Set these with `SET 'key' = 'value';`, `tailrace run -D key=value` or `get_config().set(key, value)`.\n"
    "Other keys are kept and have no effect; one that is close to a known key gives a warning."
)
_TABLE_OPTIONS = (
    "These go in a table's WITH clause, or in an OPTIONS hint. An unknown one is refused. Any connector takes this:"
)
_DEPEND_ON_THE_MACHINE = [config.PARALLELISM, config.TIME_ZONE]
_UNITS: dict[object, dict[str, int]] = {
    options.duration_ms: {" h": 3_600_000, " min": 60_000, " s": 1000, " ms": 1},
    options.size_bytes: {"gb": 1 << 30, "mb": 1 << 20, "kb": 1 << 10, "b": 1},
}


def functions_page() -> str:
    by_module: dict[str, dict[str, str]] = {}
    for entry in dict.fromkeys(entry for overloads in FUNCTIONS.values() for entry in overloads.values()):
        spellings = [name for name, overloads in FUNCTIONS.items() if entry in overloads.values()]
        module = by_module.setdefault(entry.implement.__module__.rpartition(".")[2], {})
        module[entry.usage] = _help(entry, spellings) + " †" * entry.per_value
    sections = {
        title: {usage: text for module in modules for usage, text in by_module.pop(module).items()}
        for title, modules in _SECTIONS.items()
    }
    if unplaced := by_module.keys() - _INTERNAL:
        raise LookupError(f"Add {', '.join(sorted(unplaced))} to a section in {Path(__file__).name}.")
    sections["Aggregates"] = {
        entry.usage: _help(entry, [name for name, other in AGGREGATES.items() if other is entry])
        for entry in AGGREGATES.values()
    }
    sections["Only with OVER"] = OVER_FUNCTIONS
    sections["Part of a query's syntax"] = _BOUND_BY_SYNTAX
    sections["Not supported"] = {name: f"Refused, as {reason}. {fix}" for name, (reason, fix) in REFUSED.items()}
    sections["Not supported"]["LEAD, NTILE, CUME_DIST, PERCENT_RANK"] = "Refused, as they depend on rows yet to come."
    return "\n".join([_FUNCTIONS_INTRODUCTION, *(_section(title, rows) for title, rows in sections.items())])


def _help(entry: Function | AggregateFunction, spellings: Iterable[str]) -> str:
    others = [f"`{name}`" for name in spellings if name != entry.name and name not in entry.usage]
    return entry.help + (f" Also written {', '.join(others)}." if others else "")


def _section(title: str, rows: Mapping[str, str]) -> str:
    return f"## {title}\n\n" + _table(["Usage", "Result"], [[f"`{usage}`", text] for usage, text in rows.items()])


def options_page() -> str:
    for module in pkgutil.walk_packages(tailrace.__path__, "tailrace."):
        if not module.name.endswith("__main__"):  # Options are declared beside the code that reads them.
            importlib.import_module(module.name)
    settable = [option for _, option in sorted(config.OPTIONS.items()) if not option.help.startswith("Set by the")]
    parts = [
        _OPTIONS_INTRODUCTION,
        _options("## Jobs", _JOB_OPTIONS, settable),
        _options("## Connectors", _TABLE_OPTIONS, [LATE_ROWS_TABLE]),
    ]
    for name in connectors.names():
        connector = connectors.connector(name)
        own = [option for option in connector.options if option is not connectors.CONNECTOR_NAME]
        parts.append(_options(f"### `'connector' = '{name}'`", connector.help, own))
    parts.append("## Formats\n")
    for name in formats.names():
        own = formats.prefixed_options(name)
        parts.append(_options(f"### `'format' = '{name}'`", formats.format_named(name).help, own))
    return "\n".join(parts)


def _options(heading: str, text: str, declared: Sequence[Option[Any]]) -> str:
    rows = [
        [
            f"`{option.name}`",
            (default := _default(option)) and f"`{default}`",
            option.help + (option.formerly and f" Formerly `{option.formerly}`."),
        ]
        for option in declared
    ]
    return f"{heading}\n\n{text}\n" + ("\n" + _table(["Option", "Default", "Meaning"], rows) if rows else "")


def _default(option: Option[Any]) -> str:
    """As a user would write it. Zero and the empty text stand for an option that is not set."""
    value = option.default
    if isinstance(value, bool):
        return str(value).lower()
    if not value or isinstance(value, tuple) or option in _DEPEND_ON_THE_MACHINE:
        return ""
    if option.parse is dialect.DELIMITER.parse:
        return "" if value == dialect.NO_BYTE else chr(value)
    if units := _UNITS.get(option.parse):
        return next(f"{value // size}{unit}" for unit, size in units.items() if value % size == 0)
    return value.name if isinstance(value, Zone) else str(value)


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |\n" for line in lines)


PAGES = {"functions.md": functions_page, "options.md": options_page}

if __name__ == "__main__":
    for file_name, page in PAGES.items():
        Path(__file__).with_name(file_name).write_text(page(), encoding="utf-8")
