import random

import pytest

from tailrace.common.connectors.jdbc.sqlite import Sqlite
from tailrace.common.errors import SqlError
from tailrace.taskmanager.operators.joins import pairs
from tests.support.databases import JOIN, ORDERS, Patient, SqliteFile, change, customers, numbers, select, table
from tests.support.planning import PlanningSession
from tests.support.simulation import Feed, folded

NAMES = f"SELECT c.name FROM o LEFT {JOIN} ON o.customer = c.id"


@pytest.fixture
def database(tmp_path):
    return SqliteFile(tmp_path / "shop.db")


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (f"o LEFT {JOIN} ON o.customer = c.id AND c.name <> 'Bo'", [(1, 1), (2, None), (3, None)]),
        (f"o LEFT {JOIN} ON o.customer = c.id AND o.id > 1", [(1, None), (2, 2), (3, None)]),
        (f"o LEFT {JOIN} ON o.customer = c.id WHERE c.id IS NULL", [(3, None)]),
        (f"o {JOIN} ON c.tier = 2 AND c.id > o.id", [(1, 2), (1, 3), (2, 3)]),
        (f"o {JOIN} ON c.name = 'Cy' AND c.id = o.id + 1", [(2, 3)]),
        (f"o {JOIN} ON c.id = o.id AND c.id = o.customer", [(1, 1), (2, 2)]),
        (f"o {JOIN} USING (id)", [(1, 1), (2, 2), (3, 3)]),
        ("o, c FOR SYSTEM_TIME AS OF o.pt WHERE o.customer = c.id AND o.id > 1", [(2, 2)]),
        ("o JOIN c FOR SYSTEM_TIME AS OF PROCTIME() ON o.customer = c.id", [(1, 1), (2, 2)]),
        (f"o {JOIN} AS b ON o.id = b.id {JOIN} ON c.id = b.tier", [(1, 1), (2, 2), (3, 2)]),
    ],
)
def test_conditions(database, query, expected):
    orders = Feed(ORDERS, [(1, 1), (2, 2), (3, 7)])
    assert select(f"SELECT o.id, c.id FROM {query}", o=orders, c=customers(database)) == expected


def test_what_a_view_computes_is_null_in_padding(database):
    view = "WITH v AS (SELECT id, COALESCE(name, '?') AS name FROM c WHERE id > 1)"
    query = f"{view} SELECT v.name FROM o LEFT JOIN v FOR SYSTEM_TIME AS OF o.pt ON o.customer = v.id"
    orders = Feed(ORDERS, [(0, key) for key in (1, 2, 4, 9)])
    assert select(query, o=orders, c=customers(database)) == [(None,), ("Bo",), ("?",), (None,)]


def test_pairs_that_span_several_pieces_are_padded_once(database, monkeypatch):
    monkeypatch.setattr(pairs, "BATCH_ROWS", 7)
    database.run(f"CREATE TABLE t (k int, v int); INSERT INTO t {numbers(60)} n % 3, n FROM n")
    orders = [(n, n % 4) for n in range(0, 70, 3)]
    query = f"SELECT o.id, c.v FROM o LEFT {JOIN} ON o.customer = c.k AND c.v > o.id"
    expected = [(n, v) for n, k in orders for v in [v for v in range(n + 1, 61) if v % 3 == k] or [None]]
    assert select(query, o=Feed(ORDERS, orders), c=table(database, "k INT, v INT")) == expected


PARTIAL = {"lookup.cache": "PARTIAL", "lookup.partial-cache.max-rows": 2}


@pytest.mark.parametrize(
    ("options", "keys", "asked_at"),
    [
        ({}, [1, 1, 9], [0, 1, 2]),
        ({"lookup.partial-cache.max-rows": 2}, [1, 1], [0, 1]),
        (PARTIAL, [1, 2, 1, 3, 1, 2], [0, 1, 0, 3, 0, 5]),
        (PARTIAL, [9, 9], [0, None]),
        ({**PARTIAL, "lookup.partial-cache.cache-missing-key": "false"}, [9, 9], [0, 1]),
        ({**PARTIAL, "lookup.partial-cache.expire-after-write": "2 s"}, [1, 1, 1, 1], [0, 0, 2, 2]),
        ({**PARTIAL, "lookup.partial-cache.expire-after-access": "2 s"}, [1, 1, 1, 2, 1], [0, 0, 0, 3, 4]),
        ({"lookup.cache.max-rows": 5, "lookup.cache.ttl": "2s"}, [1, 1, 1], [0, 0, 2]),
    ],
)
def test_the_cache(database, options, keys, asked_at):
    """A row comes each second, and each name says in which second it was read. Customer 9 appears in second 1."""
    tables = {"o": Feed(ORDERS, [(0, key) for key in keys]), "c": customers(database, options)}
    simulation = Patient(NAMES, tables)
    for second in range(len(keys)):
        database.run(
            "INSERT INTO customers VALUES (9, '', 0);" * (second == 1) + f"UPDATE customers SET name = {second}"
        )
        simulation.now_ms = 1000 * second
        simulation.step()
    expected = [None if key == 9 and not second else str(second) for key, second in zip(keys, asked_at, strict=True)]
    assert [name for _, name in simulation.run()] == expected


@pytest.mark.parametrize("seed", range(2))
def test_a_retraction_takes_back_what_was_emitted_although_the_table_has_changed(database, seed):
    chance, live, changes = random.Random(seed), [], []
    for _ in range(150):
        if live and chance.random() < 0.45:
            changes.append(change("-D", *live.pop(chance.randrange(len(live)))))
        else:
            live.append((chance.randrange(3), chance.randrange(4)))
            changes.append(change("+I", *live[-1]))
    changes += [change("-D", *row) for row in live]
    tables = {"o": Feed(ORDERS, changes, "retract"), "c": customers(database)}
    simulation = Patient(f"SELECT o.id, c.name FROM o {JOIN} ON o.customer = c.tier", tables, seed, restoring=True)
    while not simulation.dataflow.tasks[-1].ended:
        simulation.step()
        database.run(f"UPDATE customers SET name = name || '!', tier = (id * {chance.randrange(4)}) % 4")
    assert len(simulation.changes) > 50
    assert (folded(simulation.changes), simulation.live_keys()) == ([], 0)


def test_an_update_sees_the_table_as_it_is_now_and_an_unknown_row_is_looked_up(database):
    changes = [change("+I", 1, 1), change("-U", 1, 1), change("+U", 1, 1), change("-D", 5, 2)]
    simulation = Patient(NAMES, {"o": Feed(ORDERS, changes, "retract"), "c": customers(database)})
    simulation.step()
    database.run("UPDATE customers SET name = 'Eve' WHERE id = 1")
    assert simulation.run() == [("+I", "Ada"), ("-U", "Ada"), ("+U", "Eve"), ("-D", "Bo")]


def test_a_hint_has_missing_keys_asked_for_again(database, monkeypatch):
    asked, find = [], Sqlite.find

    def find_late(*args):
        asked.append(args[3].columns[0].to_list())
        if len(asked) == 2:
            database.run("INSERT INTO customers VALUES (8, 'Di', 1)")
        return find(*args)

    monkeypatch.setattr(Sqlite, "find", find_late)
    retry = "'retry-predicate'='lookup_miss', 'retry-strategy'='fixed_delay', 'fixed-delay'='1ms', 'max-attempts'='2'"
    query = NAMES.replace("SELECT", f"SELECT /*+ LOOKUP('table'='c', 'async'='true', {retry}) */")
    simulation = backed_up(query, o=Feed("customer INT, pt AS PROCTIME()", [(8,), (9,), (1,)]), c=customers(database))
    assert [name for _, name in simulation.run()] == ["Di", None, "Ada"]
    assert asked == [[8, 9, 1], [8, 9], [9]]


def test_late_rows_are_still_late_after_a_lookup(database):
    columns = "customer INT, ms BIGINT, pt AS PROCTIME(), ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts"
    query = f"SELECT COUNT(c.name) FROM o {JOIN} ON o.customer = c.id GROUP BY TUMBLE(o.ts, INTERVAL '1' SECOND)"
    rows = Feed(columns, [(1, 0), (2, 1500), (3, 10), (1, 1600)])
    people = customers(database)
    assert select(query, None, o=rows, c=people) == [(1,), (2,)]
    assert [count for _, count in backed_up(query, o=rows, c=people).run()] == [1, 2]


def test_rows_that_wait_are_looked_up_together_although_watermarks_part_them(database, monkeypatch):
    asked, find = [], Sqlite.find
    monkeypatch.setattr(Sqlite, "find", lambda *args: asked.append(args[3].size) or find(*args))
    columns = "customer INT, ms BIGINT, pt AS PROCTIME(), ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts"
    backed_up(NAMES.replace("c.name", "*"), o=Feed(columns, [(n, n) for n in range(20)]), c=customers(database)).run()
    assert asked == [20]


def backed_up(query, **tables):
    """All rows have been read, one at a time, before any operator gets its turn."""
    simulation = Patient(query, tables)
    for source in simulation.dataflow.sources.values():
        while not source.ended:
            source.step(0)
    return simulation


@pytest.mark.parametrize(
    ("query", "words"),
    [
        (f"o {JOIN} ON o.id < c.id", "needs a key"),
        (f"o {JOIN} ON o.id = c.id + 1", "needs a key"),
        (f"o {JOIN} ON o.id = CAST(c.name AS INT)", "needs a key"),
        (f"o FULL {JOIN} ON o.id = c.id", "cannot be a FULL JOIN"),
    ],
)
def test_what_cannot_be_looked_up_is_refused(database, query, words):
    tables = f"CREATE TABLE o ({ORDERS}) WITH ('connector' = 'datagen'); CREATE TABLE c {customers(database)};"
    with pytest.raises(SqlError, match=words):
        PlanningSession().run(f"{tables} SELECT 1 FROM {query}")
