"""What a savepoint restores into after an edit, what it refuses, and how damage is met."""

import json
import os
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from tailrace import cli
from tailrace.cli.inspection import show
from tailrace.common.checkpoints import files
from tailrace.common.errors import DataError, TailraceError
from tailrace.table import EnvironmentSettings, TableEnvironment
from tailrace.table.udf import udf
from tests.support.in_process import run_jobs_in_process, stop_after

ORDERS = "shop STRING, amount INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts"
WINDOWS = "TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '1' MINUTE)"
TOTALS = (
    f"SELECT shop, SUM(amount) AS total, COUNT(*) AS n FROM {WINDOWS} "
    "WHERE amount >= 0 GROUP BY shop, window_start, window_end"
)
WHOLE = ["a,135,10", "b,145,10", "c,155,10"]


class Shop:
    """A job over 30 orders in one window, stopped with a savepoint when it had read a third of them."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.monkeypatch = folder, monkeypatch
        rows = (f"{'abc'[n % 3]},{n},2024-01-01 00:00:{n:02}\n" for n in range(30))
        (folder / "orders.csv").write_text("".join(rows))

    def stop(self, *queries, **options):
        self.run(queries, stop_after(10, self.folder / "savepoints"), **options)
        (self.savepoint,) = (self.folder / "savepoints").iterdir()
        return self

    def resume(self, *queries, config=(), **options):
        self.run(queries, config={"execution.state-recovery.path": str(self.savepoint), **dict(config)}, **options)

    def run(self, queries, between_rounds=lambda job: None, config=(), columns=ORDERS, functions=()):
        """Each query is a pair of the folder to write and a SELECT."""
        run_jobs_in_process(self.monkeypatch, between_rounds)
        env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
        for key, value in {"parallelism.default": "2", **dict(config)}.items():
            env.get_config().set(key, value)
        env.execute_sql(f"CREATE TABLE orders ({columns}) {self.stored_in('orders.csv')}")
        for name, function in dict(functions).items():
            env.create_temporary_function(name, udf(function, result_type="BOOLEAN"))
        statements = env.create_statement_set()
        for sink, query in queries:
            types = env.sql_query(query).get_resolved_schema().get_column_data_types()
            fields = ", ".join(f"c{index} {each}" for index, each in enumerate(types))
            kind = "debezium-json" if sink == "changes" else "csv"
            env.execute_sql(f"CREATE TABLE {sink} ({fields}) {self.stored_in(sink, kind)}")
            statements.add_insert_sql(f"INSERT INTO {sink} {query}")
        statements.execute().wait()

    def stored_in(self, name, kind="csv"):
        return f"WITH ('connector' = 'filesystem', 'path' = '{self.folder / name}', 'format' = '{kind}')"

    def lines(self, sink):
        return sorted(line for path in (self.folder / sink).glob("[!.]*") for line in path.read_text().splitlines())


@pytest.fixture
def new_shop(tmp_path, monkeypatch):
    return Shop(tmp_path, monkeypatch)


@pytest.fixture
def shop(new_shop):
    return new_shop.stop(("totals", TOTALS))


@pytest.mark.parametrize(
    ("sink", "query", "expected"),
    [
        ("totals", TOTALS, WHOLE),
        ("totals", TOTALS.replace("AS total", "AS revenue").replace("shop,", "shop AS place,", 1), WHOLE),
        ("totals", f"SELECT UPPER(shop), n, total * 2 FROM ({TOTALS})", ["A,10,270", "B,10,290", "C,10,310"]),
        ("totals", f"SELECT shop, total FROM ({TOTALS}) WHERE total > 140", ["b,145", "c,155"]),
        ("elsewhere", TOTALS, WHOLE),
    ],
    ids=["no edit", "aliases", "projection", "fewer columns", "sink"],
)
def test_an_edit_that_leaves_the_state_alone_restores(shop, sink, query, expected):
    shop.resume((sink, query), config={"parallelism.default": "3"})
    assert shop.lines(sink) == expected


@pytest.mark.parametrize("order", [1, -1], ids=["after", "before"])
@pytest.mark.parametrize("source", ["orders", WINDOWS])
def test_one_more_insert_starts_where_the_source_stood(shop, order, source):
    shop.resume(*[("totals", TOTALS), ("amounts", f"SELECT amount FROM {source}")][::order])
    assert shop.lines("totals") == WHOLE
    amounts = sorted(map(int, shop.lines("amounts")))
    assert amounts[0] >= 10
    assert amounts == list(range(amounts[0], 30))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("SUM(amount)", "MAX(amount)"),
        ("SUM(amount)", "SUM(amount + 1)"),
        ("SUM(amount)", "SUM(DISTINCT amount)"),
        ("AS n", "AS n, MIN(amount) AS least"),
        ("amount >= 0", "amount > 5"),
        ("'1' MINUTE", "'2' MINUTE"),
        ("GROUP BY shop", "GROUP BY shop, amount"),
    ],
)
def test_an_edit_that_changes_the_meaning_is_refused(shop, old, new):
    with pytest.raises(TailraceError, match=r"(?s)does not fit.*WindowAggregate\(.*shop.*--allow-non-restored-state"):
        shop.resume(("totals", TOTALS.replace(old, new)))
    assert shop.lines("totals") == []


@pytest.mark.parametrize(("old", "new"), [("shop STRING", "shop BYTES"), ("amount INT", "amount DECIMAL(9, 2)")])
def test_another_type_for_a_stored_column_is_refused(shop, old, new):
    with pytest.raises(TailraceError, match=r"(?s)does not fit.*WindowAggregate"):
        shop.resume(("totals", TOTALS), columns=ORDERS.replace(old, new))


def test_a_column_that_was_never_stored_is_named(shop):
    with pytest.raises(TailraceError, match="never stored `min`"):
        shop.resume(("totals", TOTALS.replace("AS n", "AS n, MIN(amount) AS least")))


def test_a_lambda_may_move_to_another_line(new_shop):
    query = "SELECT a.amount, b.amount FROM orders a JOIN orders b ON a.shop = b.shop AND far(a.amount, b.amount)"
    new_shop.stop(("pairs", query), functions={"far": lambda a, b: b - a > 25})
    new_shop.resume(("pairs", query), functions={"far": lambda a, b: b - a > 25})
    assert new_shop.lines("pairs") == ["0,27", "1,28", "2,29"]


def test_state_is_dropped_when_asked(shop):
    edited = TOTALS.replace("SUM(amount)", "MAX(amount)")
    shop.resume(("totals", edited), config={"execution.state-recovery.ignore-unclaimed-state": "true"})
    assert [line[:4] for line in shop.lines("totals")] == ["a,27", "b,28", "c,29"]
    assert all(int(line[5:]) < 10 for line in shop.lines("totals"))


@pytest.mark.parametrize(("before", "after"), [("0", "1 h"), ("1 h", "0"), ("1 h", "2 h")])
def test_the_time_to_live_may_change(new_shop, before, after):
    query = ("changes", "SELECT shop, SUM(amount) FROM orders GROUP BY shop")
    new_shop.stop(query, config={"table.exec.state.ttl": before})
    new_shop.resume(query, config={"table.exec.state.ttl": after})
    totals = {row["c1"] for row in (json.loads(line)["after"] for line in new_shop.lines("changes")) if row}
    assert {135, 145, 155} <= totals


def test_inspect_lists_operators_and_shows_their_state(shop, capsys):
    show(shop.savepoint, None, "json")
    source, windows = map(json.loads, capsys.readouterr().out.splitlines())
    assert (source["computes"], source["unfinished splits"]) == ("Scan(table=orders)", 1)
    assert windows["computes"].startswith("WindowAggregate(")
    assert windows["keys"] == 3
    assert windows["bytes"] == sum(path.stat().st_size for path in (shop.savepoint / "data").iterdir())
    show(shop.savepoint, windows["operator"], "json")
    assert sorted(json.loads(line)["k0"] for line in capsys.readouterr().out.splitlines()) == ["a", "b", "c"]
    with pytest.raises(DataError, match="No operator 99"):
        show(shop.savepoint, 99, "table")


@pytest.mark.parametrize("output", ["table", "csv"])
def test_the_inspect_command_shows_a_source(shop, output):
    result = CliRunner().invoke(cli.main, ["inspect", str(shop.savepoint), "--operator", "0", "--output", output])
    assert "orders.csv" in result.output


DAMAGE = {
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "emptied": lambda path: path.write_bytes(b""),
    "one bit": lambda path: path.write_bytes(path.read_bytes()[:-1] + bytes([path.read_bytes()[-1] ^ 1])),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("pattern", ["_metadata", "data/*"])
def test_a_damaged_file_is_named(shop, pattern, damage):
    path = max(shop.savepoint.glob(pattern))
    DAMAGE[damage](path)
    for use in (lambda: shop.resume(("totals", TOTALS)), lambda: show(shop.savepoint, None, "table")):
        with pytest.raises(TailraceError, match=f"damaged: {re.escape(str(path))}"):
            use()
    assert shop.lines("totals") == []


@pytest.mark.parametrize("pattern", ["_metadata", "data/*"])
def test_a_missing_file_is_named_though_an_older_savepoint_is_whole(shop, pattern):
    older = shop.savepoint.rename(shop.folder / "older")
    shop.stop(("totals", TOTALS))
    os.utime(older / "_metadata", (0, 0))
    older.rename(shop.savepoint.with_name("older"))
    (path := max(shop.savepoint.glob(pattern))).unlink()
    shop.savepoint = shop.savepoint.parent
    with pytest.raises(TailraceError, match=f"{re.escape(str(path))} is missing"):
        shop.resume(("totals", TOTALS))


def test_a_damaged_checkpoint_is_not_passed_over_for_an_older_one(new_shop):
    base = new_shop.folder / "checkpoints"
    new_shop.stop(("totals", TOTALS), config={"execution.checkpointing.dir": str(base)})
    (entry,) = map(Path, files.log_entries(files.locate(base).folder))
    newer = entry.with_name(f"{int(entry.name) + 1:012}")
    newer.write_bytes(entry.read_bytes()[:-9])
    new_shop.savepoint = base
    with pytest.raises(TailraceError, match=f"damaged: {re.escape(str(newer))}"):
        new_shop.resume(("totals", TOTALS))


def test_an_unknown_format_version_is_refused(shop):
    path = shop.savepoint / "_metadata"
    path.write_bytes(path.read_bytes().replace(b"format 1,", b"format 2,", 1))
    with pytest.raises(TailraceError, match="format version 2, and this release reads version 1"):
        shop.resume(("totals", TOTALS))
