"""TO_CHANGELOG and FROM_CHANGELOG."""

from __future__ import annotations

from collections.abc import Iterable

from tailrace.common import datatypes as t
from tailrace.common.batch import UPDATE_AFTER, UPDATE_BEFORE
from tailrace.common.errors import suggest
from tailrace.common.plan.changelog_conversion import KIND_NAMES, FromChangelog, ToChangelog
from tailrace.common.plan.node import Field, Node
from tailrace.jobmanager.binder.function_calls import parts_of
from tailrace.jobmanager.binder.scope import Binder, Scope, binds_table_function, unique_names
from tailrace.jobmanager.binder.windows import arguments_by_name, table_argument
from tailrace.jobmanager.sql import Syntax


@binds_table_function("TO_CHANGELOG")
def _to_changelog(binder: Binder, syntax: Syntax) -> Scope:
    rows, column, mapping = _arguments(binder, syntax)
    codes = dict(zip(_kinds(syntax, mapping), mapping.values(), strict=True))
    fields = [Field(column, t.STRING), *(field.plain() for field in rows.fields)]
    named = tuple(map(Field.renamed, fields, unique_names(field.name for field in fields)))
    op = ToChangelog(tuple(map(codes.get, range(len(KIND_NAMES)))))
    return binder.scope(Node(op, (rows,), named, str(syntax.at or "")))


@binds_table_function("FROM_CHANGELOG")
def _from_changelog(binder: Binder, syntax: Syntax) -> Scope:
    rows, column, mapping = _arguments(binder, syntax)
    if column not in rows.names:
        raise syntax.error(f"The input of FROM_CHANGELOG has no column `{column}`.", suggest(column, rows.names))
    index, kinds = rows.names.index(column), _kinds(syntax, mapping.values())
    if rows.types[index].kind not in t.TEXTS:
        raise syntax.error(f"The codes must be text, but `{column}` is {rows.types[index].bare()}.", "CAST it first.")
    if UPDATE_AFTER in kinds and UPDATE_BEFORE not in kinds:
        raise syntax.error("A mapping with UPDATE_AFTER needs a code for UPDATE_BEFORE too.")
    fields = tuple(field.plain() for field in rows.fields if field.name != column)
    op = FromChangelog(index, tuple(zip(mapping, kinds, strict=True)))
    return binder.scope(Node(op, (rows,), fields, str(syntax.at or "")))


def _arguments(binder: Binder, syntax: Syntax) -> tuple[Node, str, dict[str, str]]:
    """The input, the name of the column of codes, and the mapping, with its lists of keys spread out."""
    name, _, args, _ = parts_of(syntax)
    usage = f"Write it as {name}(input => TABLE name, op => DESCRIPTOR(column), op_mapping => MAP['a, b', 'c', ...])."
    named = arguments_by_name(syntax, args, ["INPUT"], ["OP", "OP_MAPPING"], usage)
    rows, partition = table_argument(binder, named["INPUT"], usage)
    if partition:
        raise named["INPUT"].error(f"{name} takes no PARTITION BY.")
    column = "op"
    if given := named.get("OP"):
        descriptor = parts_of(given) if given.kind == "call" else None
        if descriptor is None or descriptor.name != "DESCRIPTOR" or [arg.kind for arg in descriptor.args] != ["column"]:
            raise given.error(f"{name} needs one column in a DESCRIPTOR.", usage)
        column = descriptor.args[0].children[0].texts[-1]
    if (given := named.get("OP_MAPPING")) is None:
        return rows.node, column, dict(zip(KIND_NAMES, KIND_NAMES, strict=True))
    if given.kind != "map" or not given.children or len(given.children) % 2:
        raise given.error("The mapping must be a MAP of constant texts.", usage)
    texts = [rows.constant(each, t.TEXTS, "a constant text") for each in given.children]
    pairs = [
        (key.strip(), value) for keys, value in zip(texts[::2], texts[1::2], strict=True) for key in keys.split(",")
    ]
    if len(dict(pairs)) < len(pairs):
        raise given.error("The mapping has a key twice.")
    return rows.node, column, dict(pairs)


def _kinds(syntax: Syntax, names: Iterable[str]) -> list[int]:
    names = [name.strip() for name in names]
    for name in names:
        if name not in KIND_NAMES:
            raise syntax.error(f"There is no kind of change '{name}'.", suggest(name, KIND_NAMES))
    return [KIND_NAMES.index(name) for name in names]
