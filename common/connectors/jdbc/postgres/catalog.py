"""What PostgreSQL knows about a table."""

from __future__ import annotations

from typing import Any, NamedTuple

import psycopg

from tailrace.common.connectors.jdbc.database import quoted, readings
from tailrace.common.connectors.jdbc.postgres.types import StoredType

_RELATION = """
    SELECT c.oid, n.nspname, c.relname,
        c.relkind IN ('r', 'm') AND NOT c.relhassubclass AND has_table_privilege(c.oid, 'SELECT'),
        c.relkind IN ('r', 'p') AND NOT c.relrowsecurity AND NOT c.relhasrules
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.oid = to_regclass($1) AND c.relkind IN ('r', 'p', 'v', 'm', 'f')"""
_COLUMNS = """
    WITH RECURSIVE typed (name, type) AS (
        SELECT attname, atttypid FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT name, typbasetype FROM typed JOIN pg_type ON oid = type WHERE typtype = 'd')
    SELECT name, n.nspname, t.typname, coalesce(e.typname, t.typname), t.typcategory = 'A', t.typcategory = 'S'
    FROM typed JOIN pg_type t ON t.oid = type AND t.typtype <> 'd' JOIN pg_namespace n ON n.oid = t.typnamespace
    LEFT JOIN pg_type e ON e.oid = t.typelem AND t.typcategory = 'A'"""
# An index does not span the tables that inherit from its own.
_UNIQUE_KEY = """
    SELECT array_agg(a.attname::text ORDER BY k.place)
    FROM pg_index i JOIN pg_class c ON c.oid = i.indrelid
    CROSS JOIN unnest(i.indkey::int2[], i.indoption::int2[]) WITH ORDINALITY AS k (number, flags, place)
    LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.number
    WHERE c.oid = $1 AND (c.relkind = 'p' OR NOT c.relhassubclass)
        AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND k.place <= i.indnkeyatts
    GROUP BY i.indexrelid, i.indisprimary
    HAVING every(a.attnotnull IS TRUE AND k.flags = 0 AND has_column_privilege(c.oid, a.attnum, 'SELECT'))
    ORDER BY i.indisprimary DESC, i.indexrelid LIMIT 1"""
_VISIBLE = """
    SELECT relname FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND pg_table_is_visible(oid)
        AND relnamespace <> 'pg_catalog'::regnamespace LIMIT 10000"""


class Relation(NamedTuple):
    oid: int
    schema: str
    name: str
    has_blocks: bool
    """Its rows lie in one file, which can be read a range of blocks at a time."""
    takes_copy: bool
    columns: dict[str, StoredType]
    key: list[str]

    @property
    def sql(self) -> str:
        return quoted(self.schema, self.name)


def relation_named(connection: psycopg.Connection[Any], name: str) -> Relation | None:
    for reading in readings(name):
        if found := connection.execute(_RELATION, [quoted(*reading)]).fetchone():
            oid, schema, own_name, has_blocks, takes_copy = found
            columns = {
                column: StoredType(quoted(type_schema, type_name), *details)
                for column, type_schema, type_name, *details in connection.execute(_COLUMNS, [oid])
            }
            (key,) = connection.execute(_UNIQUE_KEY, [oid]).fetchone() or [[]]
            return Relation(oid, schema, own_name, has_blocks, takes_copy, columns, key)
    return None


def visible_names(connection: psycopg.Connection[Any]) -> list[str]:
    return [name for (name,) in connection.execute(_VISIBLE)]
