import json
import random
import sys
from dataclasses import replace

import pytest

from tailrace.common.connectors import Sink, Writer
from tailrace.common.row import Row, RowKind
from tailrace.common.values import to_rows
from tests.support.simulation import Feed, Simulation, changelog, folded, in_order

KINDS = {str(kind): kind for kind in RowKind}
KEYED = "k INT, v STRING, PRIMARY KEY (k) NOT ENFORCED"
VALUES = ["a", "b", None, "a text that is longer than a word"]


def feed(columns, changes, mode="retract"):
    return Feed(columns, [Row.of_kind(KINDS[kind], *values) for kind, *values in changes], mode)


@pytest.fixture
def written(monkeypatch):
    """Lets scripted tables be written, as upsert sinks. This is what they get."""
    changes = []

    class Recorder(Sink, Writer):
        def __init__(self, write, config):
            self.changes, self.types = "upsert", [column.type for column in write.table.columns]

        def open(self, subtask):
            return self

        def write(self, batch):
            changes.extend((str(row.get_row_kind()), *row) for row in to_rows(batch, self.types))

    scripted = sys.modules["tailrace.common.connectors.scripted"]
    monkeypatch.setattr(scripted, "CONNECTOR", replace(scripted.CONNECTOR, sink=Recorder))
    return changes


def guards(simulation):
    names = (type(task.context.vertex.op).__name__ for task in simulation.dataflow.tasks)
    return [name for name in names if name in ("UpsertMaterialize", "DropUpdateBefore", "DeleteUpdateBefore")]


def upserted(changes):
    table = {}
    for kind, key, *values in changes:
        assert kind != "-U"
        table[key] = None if kind == "-D" else (key, *values)
    return in_order(filter(None, table.values()))


def table_history(rng, steps):
    """A sound changelog of a keyed table."""
    table, changes = {}, []
    for _ in range(steps):
        key, value = rng.randrange(6), rng.choice(VALUES)
        if key in table and rng.random() < 0.2:
            changes.append(("-D", key, table.pop(key)))
        else:
            changes += [("-U", key, table[key]), ("+U", key, value)] if key in table else [("+I", key, value)]
            table[key] = value
    return changes


@pytest.mark.parametrize("seed", range(3))
def test_upserts_become_a_full_changelog(seed):
    rng = random.Random(seed)
    upserts = [(rng.choice(["+I", "+U", "-D"]), rng.randrange(8), rng.choice(VALUES)) for _ in range(300)]
    table, expected = {}, []
    for kind, key, value in upserts:
        if kind == "-D":
            expected += [("-D", key, table.pop(key))] if key in table else []
        elif key not in table or table[key] != value:
            expected += [("-U", key, table[key]), ("+U", key, value)] if key in table else [("+I", key, value)]
            table[key] = value
    simulation = Simulation("SELECT * FROM t", {"t": feed(KEYED, upserts, "upsert")}, seed=seed, restoring=True)
    assert simulation.run() == expected
    assert simulation.live_keys() == len(table)


@pytest.mark.parametrize("seed", range(3))
def test_a_keyed_sink_shows_the_newest_row_that_still_stands(seed, written):
    rng = random.Random(seed)
    changes = [(rng.choice([*KINDS, "-D"]), rng.randrange(4), rng.choice(VALUES)) for _ in range(400)]
    claims, expected = {}, []
    for kind, key, value in changes:
        rows = claims.setdefault(key, [])
        if kind[0] == "+":
            expected.append(("+U" if rows else "+I", key, value))
            rows.append(value)
        elif value in rows:
            was_newest = rows.index(value) == len(rows) - 1
            rows.remove(value)
            expected += [("+U", key, rows[-1]) if rows else ("-D", key, value)] * was_newest
    tables = {"t": feed("k INT, v STRING", changes), "sink": Feed(KEYED)}
    simulation = Simulation("INSERT INTO sink SELECT * FROM t", tables, seed=seed, restoring=True)
    simulation.run()
    assert written == expected
    assert simulation.live_keys() == sum(map(bool, claims.values()))


def test_a_retraction_finds_its_row_despite_a_random_column(written):
    tables = {"t": feed("k INT", [("+I", 1), ("-D", 1)]), "sink": Feed(KEYED)}
    changelog("INSERT INTO sink SELECT k, UUID() FROM t", tables)
    assert [kind for kind, *_ in written] == ["+I", "-D"]


@pytest.mark.parametrize(
    ("query", "guard"),
    [
        ("SELECT k, MAX(v) FROM t GROUP BY k", []),
        ("SELECT k, v FROM t", ["DropUpdateBefore"]),
        ("SELECT k, v FROM t WHERE k > 1", ["DropUpdateBefore"]),
        ("SELECT k, v FROM t WHERE v <> 'a'", ["DeleteUpdateBefore"]),
        ("SELECT k, MAX(v) FROM t GROUP BY k HAVING MAX(v) <> 'b'", ["DeleteUpdateBefore"]),
        ("SELECT k + 1, v FROM t", ["UpsertMaterialize"]),
        ("SELECT t.k, u.v FROM t JOIN (SELECT v FROM t GROUP BY v) u ON t.v = u.v", ["UpsertMaterialize"]),
        ("SELECT t.k, u.v FROM t JOIN (SELECT k, MAX(v) v FROM t GROUP BY k) u ON t.k = u.k AND t.v <> 'a'", []),
    ],
)
def test_a_keyed_sink_gets_only_the_guard_that_it_needs(query, guard, written):
    tables = {"t": feed(KEYED, table_history(random.Random(3), 120)), "sink": Feed(KEYED)}
    simulation = Simulation(f"INSERT INTO sink {query}", tables, seed=1)
    simulation.run()
    assert guards(simulation) == guard
    assert upserted(written) == folded(changelog(query, tables, seed=2)) != []


def test_an_update_of_the_key_deletes_the_old_row(env, tmp_path):
    messages = [{"op": "c", "after": {"k": 1}}, {"op": "u", "before": {"k": 1}, "after": {"k": 2}}]
    env.get_config().set("table.exec.source.cdc-events-duplicate", "true")
    assert folded(read_changes(env, tmp_path, messages)) == [(2, None)]


def test_each_key_of_a_changelog_keeps_its_order_across_workers(env, tmp_path):
    history = [change for change in table_history(random.Random(4), 3000) if change[0] != "-U"]
    operations = {"+I": "c", "+U": "u", "-D": "d"}
    messages = [{"op": operations[kind], "before": {"k": k}, "after": {"k": k, "v": v}} for kind, k, v in history]
    env.get_config().set("table.exec.source.cdc-events-duplicate", "true")
    env.get_config().set("parallelism.default", "3")
    spread = read_changes(env, tmp_path, messages)
    in_sequence = changelog("SELECT * FROM t", {"t": feed(KEYED, history, "upsert")}, seed=0)
    assert sorted(spread, key=lambda change: change[1]) == sorted(in_sequence, key=lambda change: change[1])


def read_changes(env, folder, messages):
    for start in range(0, len(messages), 500):
        (folder / f"{start:05}.json").write_text("\n".join(map(json.dumps, messages[start : start + 500])))
    env.execute_sql(
        f"CREATE TABLE t ({KEYED}) WITH ('connector' = 'filesystem', 'path' = '{folder}', 'format' = 'debezium-json')"
    )
    with env.execute_sql("SELECT * FROM t").collect() as rows:
        return [(str(row.get_row_kind()), *row) for row in rows]
