"""Random queries over random changelogs must leave the rows that DuckDB finds in the final tables.

A seed fixes the tables, the query, the batch sizes and the parallelism. For a long run, or to repeat one seed:

    TAILRACE_QUERIES=10000 TAILRACE_FIRST_SEED=0 pytest tests/sql/test_against_duckdb.py
"""

import json
import os
from random import Random

import duckdb
import pytest

from tailrace.common.row import Row, RowKind
from tests.support.random_queries import draw_query
from tests.support.random_tables import COLUMNS, DEFINITION, TABLES, draw_table
from tests.support.simulation import Feed, changelog, folded, in_order

FIRST_SEED = int(os.environ.get("TAILRACE_FIRST_SEED", "0"))
QUERIES = int(os.environ.get("TAILRACE_QUERIES", "60"))
CLUSTER_EVERY = 10


@pytest.fixture(scope="module")
def database():
    with duckdb.connect(config={"threads": 1}) as connection:
        yield connection


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + QUERIES))
def test_final_rows_equal_duckdbs(seed, database, request):
    random = Random(seed)
    tables = {name: draw_table(random) for name in TABLES}
    query, expected = answered_query(random, tables, database)
    print(query, *(f"{name}: {history}" for name, history in tables.items()), sep="\n")
    if seed % CLUSTER_EVERY:
        feeds = {name: feed(history, random) for name, history in tables.items()}
        changes = changelog(query, feeds, seed=random.choice([None, seed, seed]), restoring=random.random() < 0.2)
    else:
        env, folder = map(request.getfixturevalue, ["env", "tmp_path"])
        env.get_config().set("parallelism.default", random.choice("23"))
        changes = on_cluster(query, tables, env, folder)
    assert folded(changes) == expected


def answered_query(random, tables, database):
    """Draws until DuckDB has an answer. Most empty answers are passed over, since they prove little."""
    for name, history in tables.items():
        database.execute(f"CREATE OR REPLACE TABLE {name} ({DEFINITION.replace('ARRAY<INT>', 'INT[]')})")
        if history.rows:
            rows = (", ".join(repr(value) for value in as_json(row).values()) for row in history.rows)
            database.execute(f"INSERT INTO {name} VALUES ({'), ('.join(rows).replace('None', 'NULL')})")
    while True:
        ours, theirs = draw_query(random)
        try:
            answer = database.execute(theirs).fetchall()
        except (duckdb.NotImplementedException, duckdb.InternalException):  # It trips over a few correlated joins.
            continue
        if answer or random.random() < 0.1:
            return ours, in_order(answer)


def columns_of(history):
    return DEFINITION + ", PRIMARY KEY (id) NOT ENFORCED" * history.keyed


def feed(history, random):
    changes = "append" if not history.updating else "upsert" if history.keyed and random.random() < 0.5 else "retract"
    rows = []
    for before, after in history.changes:
        if before and not (after and changes == "upsert"):
            rows.append(Row.of_kind(RowKind.UPDATE_BEFORE if after else RowKind.DELETE, *before))
        if after:
            rows.append(Row.of_kind(RowKind.UPDATE_AFTER if before else RowKind.INSERT, *after))
    return Feed(columns_of(history), rows, changes)


def as_json(row):
    return row and json.loads(json.dumps(dict(zip(COLUMNS, row, strict=True)), default=float))


def on_cluster(query, tables, env, folder):
    for name, history in tables.items():
        records = [
            {"before": as_json(before), "after": as_json(after), "op": "c" if not before else "u" if after else "d"}
            for before, after in history.changes
        ]
        lines = (json.dumps(record if history.updating else record["after"]) + "\n" for record in records)
        (folder / name).write_text("".join(lines))
        env.execute_sql(
            f"CREATE TABLE {name} ({columns_of(history)}) WITH ('connector' = 'filesystem', "
            f"'path' = '{folder / name}', 'format' = '{'debezium-json' if history.updating else 'json'}')"
        )
    with env.execute_sql(query).collect() as rows:
        return [(str(row.get_row_kind()), *row) for row in rows]
