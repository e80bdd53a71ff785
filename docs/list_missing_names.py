"""Write pyflink-names.md: the public names of PyFlink that tailrace lacks, and why.

    python docs/list_missing_names.py .../site-packages/pyflink

PyFlink is only read as source, so neither Java nor its own dependencies are needed.
"""

from __future__ import annotations

import ast
import importlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

PACKAGES = ("table", "datastream", "common")
NOT_YET = "Not offered yet."
INNER = "It is one of PyFlink's inner parts, which programs have no need of."
REASONS = {  # The first pattern that is found in a dotted name gives its reason.
    r"^datastream\.(connectors|formats)": (
        "Use the SQL connectors and formats, and the bridges between tables and streams."
    ),
    r"(?i)java|jar|j_|jvm|classpath|kryo|pojo|generic_type|auto_type|avro|gateway|closure_?clean": (
        "It only concerns the JVM."
    ),
    r"(?i)serializer|serialization|coder|_sql_type|need_conversion|_arrow_|internal_type|\.utils?\b|deserial": (
        "It belongs to PyFlink's own exchange of values with the JVM."
    ),
    r"(?i)model": "There are no machine-learning models. Call one from a user-defined function.",
    r"(?i)catalog|materialized|get_sink_identifier": (
        "There is one catalog, in memory. SQL and `TableEnvironment` change it."
    ),
    r"(?i)module": "There are no modules of functions: all built-in ones are always there.",
    r"(?i)compile|plan_?reference|load_plan|execute_plan": (
        "Plans are not stored: a savepoint finds its state by what it computes."
    ),
    r"(?i)state_?backend|checkpoint_?storage|slot_?sharing|rocksdb|compaction": (
        "There is one way to keep state and to fill slots."
    ),
    r"^table\.descriptors": "It is left over from descriptors that Flink has removed. Use `TableDescriptor`.",
    r"object_of|object_update|UserDefinedType|RawType|types\.ZonedTimestampType": (
        "There is no such SQL type here. Use ROW or TIMESTAMP_LTZ."
    ),
    r"IntervalType|Resolution|TimeIntervalUnit\.\w+_TO_": (
        "An interval is held as months or milliseconds, whatever its units."
    ),
    r"resolved_expression": "Expressions are checked by the table that uses them, and shown as text.",
    r"^table\.window\.": "Each step of a window's description is a `GroupWindow` or an `OverWindow`.",
    r"Wrapper|Internal|PassThrough|Descriptor$|EPOCH_ORDINAL|_TYPE_INFO|TypeInfo$|AccumulateType|STATE_NAME": INNER,
    r"common\.io|Delegati|^table\.functions|bit_mixing|mod_inverse|window\.Min$|next_fire|parse_list": INNER,
    r"TimerService\.|(Trigger|Assigner)Context\.": "Only the object that a function is given has it.",
    r"(Execution|Checkpoint)Config\.": "It reads a setting that has no effect here.",
    r"(?i)config_?option|dependency|constants": "Options are given by their names, as text.",
}


def public_names(body: list[ast.stmt], in_class: bool = False) -> Iterator[tuple[str, list[ast.stmt]]]:
    """Each with its members."""
    for statement in body:
        match statement:
            case ast.ClassDef(name=name, body=members) if name[0] != "_":
                yield name, members
            case ast.FunctionDef(name=name) if name[0] != "_":
                yield name, []
            case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)):
                if name[0] != "_" and name.isupper() and (in_class or len(name) > 3):
                    yield name, []


def missing_in(owner: object, prefix: str, body: list[ast.stmt]) -> Iterator[str]:
    for name, members in dict(public_names(body, isinstance(owner, type))).items():
        if hasattr(owner, name):
            yield from missing_in(getattr(owner, name), f"{prefix}.{name}", members)
        else:
            yield f"{prefix}.{name}"


def missing_names(pyflink: Path) -> Iterator[str]:
    """A module that is missing stands for all its names."""
    for path in sorted(path for package in PACKAGES for path in (pyflink / package).rglob("*.py")):
        name = ".".join(path.relative_to(pyflink).with_suffix("").parts).removesuffix(".__init__")
        body = ast.parse(path.read_text()).body
        try:
            yield from missing_in(importlib.import_module(f"tailrace.{name}"), name, body)
        except ModuleNotFoundError:
            if any(public_names(body)):
                yield name


def page(names: Iterator[str]) -> str:
    by_reason = defaultdict(list)
    for name in names:
        by_reason[next((why for pattern, why in REASONS.items() if re.search(pattern, name)), NOT_YET)].append(name)
    parts = ["# PyFlink names that tailrace lacks", "Made by `list_missing_names.py`. Each heading is the reason."]
    for reason in sorted(by_reason, key=lambda why: why != NOT_YET):
        parts += [f"## {reason}", "\n".join(f"- `{name}`" for name in by_reason[reason])]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    if len(sys.argv) != 2 or not (Path(sys.argv[1]) / "table").is_dir():
        sys.exit(__doc__)
    Path(__file__).with_name("pyflink-names.md").write_text(page(missing_names(Path(sys.argv[1]))))
