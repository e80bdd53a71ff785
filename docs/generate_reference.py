"""Writes functions.md from the declarations of the functions. Run it after adding or changing one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path

from tailrace.common.functions.aggregates import AGGREGATES, AggregateFunction
from tailrace.common.functions.registry import FUNCTIONS, Function
from tailrace.jobmanager.binder.over_functions import OVER_FUNCTIONS
from tailrace.jobmanager.binder.refusals import REFUSED

PAGE = Path(__file__).with_name("functions.md")

_INTRODUCTION = """\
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


def page() -> str:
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
    return "\n".join([_INTRODUCTION, *(_section(title, rows) for title, rows in sections.items())])


def _help(entry: Function | AggregateFunction, spellings: Iterable[str]) -> str:
    others = [f"`{name}`" for name in spellings if name != entry.name and name not in entry.usage]
    return entry.help + (f" Also written {', '.join(others)}." if others else "")


def _section(title: str, rows: Mapping[str, str]) -> str:
    cells = [(f"`{usage}`", text) for usage, text in rows.items()]
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in cells]
    return "\n".join([f"## {title}", "", "| Usage | Result |", "| --- | --- |", *lines, ""])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
