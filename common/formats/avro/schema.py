"""Avro's schemas: the one that a table's columns stand for, and any schema as a tree."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tailrace.common import datatypes as t
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import DataError, SqlError
from tailrace.common.plan.node import Field

TICKS_PER_MILLI = {"millis": 1, "micros": 1_000, "nanos": 1_000_000}

_ROW_NAME = "org.apache.flink.avro.generated.record"
_PRIMITIVES = {"null", "boolean", "int", "long", "float", "double", "bytes", "string"}
_PLAIN = {
    Kind.NULL: "null",
    Kind.BOOLEAN: "boolean",
    **dict.fromkeys(t.INTEGERS, "int"),
    Kind.BIGINT: "long",
    Kind.FLOAT: "float",
    Kind.DOUBLE: "double",
    **dict.fromkeys(t.TEXTS, "string"),
    **dict.fromkeys(t.BINARIES, "bytes"),
}
_DEEPEST, _MOST_NODES = 100, 100_000


@dataclass(frozen=True, eq=False)
class Node:
    kind: str
    children: tuple[Node, ...] = ()
    """A record's fields, a union's branches, an array's item, or a map's key and value."""
    names: tuple[str, ...] = ()
    """Of a record's fields, or an enum's symbols."""
    size: int = 0
    logical: str = ""
    scale: int = 0

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()


def schema_of(fields: Sequence[Field], legacy_timestamps: bool) -> dict[str, Any]:
    """As Flink derives it: the order and the nullability of the columns decide every byte of a record."""

    def record(name: str, names: Sequence[str], types: Sequence[DataType]) -> dict[str, Any]:
        described = [
            {"name": field, "type": derive(child, f"{name}_{field}"), **({"default": None} if child.nullable else {})}
            for field, child in zip(names, types, strict=True)
        ]
        return {"type": "record", "name": name, "fields": described}

    def derive(sql_type: DataType, name: str) -> Any:
        schema = bare(sql_type, name)
        return ["null", schema] if sql_type.nullable and schema != "null" else schema

    def bare(sql_type: DataType, name: str) -> Any:
        kind, precision, children = sql_type.kind, sql_type.precision, sql_type.children
        unit = "millis" if precision <= 3 else "micros" if precision <= 6 or kind is Kind.TIME else "nanos"
        match kind:
            case Kind.DECIMAL:
                return {"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": sql_type.scale}
            case Kind.DATE:
                return {"type": "int", "logicalType": "date"}
            case Kind.TIME:
                return {"type": "int" if unit == "millis" else "long", "logicalType": f"time-{unit}"}
            case Kind.TIMESTAMP | Kind.TIMESTAMP_LTZ:
                local = kind is Kind.TIMESTAMP and not legacy_timestamps
                return {"type": "long", "logicalType": f"{'local-' * local}timestamp-{unit}"}
            case Kind.ROW:
                return record(name, sql_type.names, children)
            case Kind.ARRAY:
                return {"type": "array", "items": derive(children[0], name)}
            case Kind.MAP | Kind.MULTISET if children[0].kind in t.TEXTS:
                return {"type": "map", "values": derive(children[1], name)}
        if kind not in _PLAIN:
            raise SqlError(
                f"The format 'avro' cannot hold {sql_type.bare()}.",
                "The keys of its maps are text." if kind in t.MAPS else "CAST it to another type, such as STRING.",
            )
        return _PLAIN[kind]

    return record(_ROW_NAME, [field.name for field in fields], [field.type for field in fields])


def parse(schema: Any) -> Node:
    """A named type gets nodes of its own wherever it is used."""
    named: dict[str, tuple[Any, str]] = {}
    count = itertools.count()

    def build(schema: Any, space: str, depth: int) -> Node:
        if depth > _DEEPEST or next(count) > _MOST_NODES:
            raise DataError("Its Avro schema refers to itself or is too large, and no SQL type can stand for that.")
        if isinstance(schema, list):
            return Node("union", tuple(build(branch, space, depth + 1) for branch in schema))
        if isinstance(schema, str):
            if schema in _PRIMITIVES:
                return Node(schema)
            return build(*(named.get(f"{space}.{schema}") or named[schema]), depth + 1)
        kind, logical, scale = schema["type"], str(schema.get("logicalType", "")), int(schema.get("scale", 0))
        if kind in ("record", "error", "enum", "fixed"):
            own_space, _, name = schema["name"].rpartition(".")
            space = own_space or schema.get("namespace", space) or ""
            named[f"{space}.{name}" if space else name] = (schema, space)
        match kind:
            case "record" | "error":
                children = tuple(build(field["type"], space, depth + 1) for field in schema["fields"])
                return Node("record", children, tuple(str(field["name"]) for field in schema["fields"]))
            case "enum":
                return Node(kind, names=tuple(map(str, schema["symbols"])))
            case "fixed" if 0 <= (size := int(schema["size"])) < 2**31:
                return Node(kind, size=size, logical=logical, scale=scale)
            case "array":
                return Node(kind, (build(schema["items"], space, depth + 1),))
            case "map":
                return Node(kind, (Node("string"), build(schema["values"], space, depth + 1)))
            case str() if kind in _PRIMITIVES:
                return Node(kind, logical=logical, scale=scale)
        return build(kind, space, depth + 1)

    try:
        return build(schema, "", 0)
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise DataError(f"Its Avro schema is not valid, at {error}.") from None
