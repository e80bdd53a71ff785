"""What the tests of the jdbc connector share, and the tests that every database must pass."""

import datetime as dt
import sqlite3
from collections import Counter
from contextlib import closing
from decimal import Decimal

import pytest

from tailrace.common.config import TIME_ZONE
from tailrace.common.connectors import Parcel, Subtask, sink_of, source_of
from tailrace.common.errors import DataError
from tailrace.common.plan.node import inputs_first
from tailrace.common.row import Row, RowKind
from tailrace.common.typeinfo import Types
from tailrace.common.values import to_rows
from tailrace.datastream import StreamExecutionEnvironment
from tailrace.datastream.connectors.jdbc import JdbcConnectionOptions, JdbcExecutionOptions, JdbcSink
from tailrace.jobmanager.sql import parse_statement
from tests.support.commands import eventually
from tests.support.planning import PlanningSession
from tests.support.simulation import Feed, Simulation, in_order

SUBTASK = Subtask("job", 0, 0, 0, 1, lambda: 0)
AWKWARD = ["", " ", "NULL", "\\N", "\\.", 'a"b', "a'); DROP TABLE t; --", "{x,y}", "tab\tline\nend\r", "é😀", "%s $1 ?"]


class SqliteFile:
    def __init__(self, path):
        self.path, self.url_with_login = path, f"jdbc:sqlite:{path}"

    def run(self, statements):
        with closing(sqlite3.connect(self.path, isolation_level=None)) as connection:
            if statements.startswith("SELECT"):
                return connection.execute(statements).fetchall()
            return connection.executescript(f"PRAGMA synchronous = OFF; {statements}") and None


def table(database, columns, name="t", options=None):
    """The rest of a CREATE TABLE."""
    settings = {"connector": "jdbc", "url": database.url_with_login, "table-name": name, **(options or {})}
    pairs = (f"""'{key}' = '{str(value).replace("'", "''")}'""" for key, value in settings.items())
    return f"({columns}) WITH ({', '.join(pairs)})"


def change(kind, *values):
    return Row.of_kind(next(each for each in RowKind if str(each) == kind), *values)


def numbers(count):
    return f"WITH RECURSIVE n (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM n WHERE n < {count}) SELECT"


class Patient(Simulation):
    """A step lasts until the database has answered."""

    def step(self):
        known, restoring, self.restoring = len(self.changes), self.restoring, False
        super().step()
        while awaited := [task for task in self.dataflow.operators.values() if task._awaited]:
            self.dataflow.paused = True
            awaited[0]._awaited.exception()
            super().step()
        self.dataflow.paused, self.restoring = False, restoring
        if restoring and not self.dataflow.tasks[-1].ended:
            for task in self.dataflow.operators.values():
                task.operator.close()
            self.restore()
        return self.changes[known:]


def select(query, seed=1, config=None, **tables):
    return [tuple(row) for _, *row in Patient(query, tables, seed=seed, config=config).run()]


def operations(definition, statement):
    session = PlanningSession()
    session.execute(parse_statement(f"CREATE TABLE t {definition}"))
    return [node.op for node in inputs_first(session.plan(parse_statement(statement)))]


class Scan:
    """One split of a table, read by hand."""

    def __init__(self, definition, position=None):
        spec = operations(definition, "SELECT * FROM t")[0].table
        self._types, source = [column.type for column in spec.columns], source_of(spec, {})
        self.reader = source.open(source.splits(1)[0], position, range(len(self._types)), SUBTASK)

    def page(self):
        while not self.reader.finished:
            eventually(lambda: self.reader.ready_at_ms == 0)
            if batch := self.reader.read(small=False):
                return [tuple(row) for row in to_rows(batch, self._types)]
        return []

    def rest(self):
        with closing(self.reader):
            return [row for page in iter(self.page, []) for row in page]


def publish(database, columns, *parcels, name="t", options=None, zone="UTC"):
    """Hands a sink parcels, each a number and rows, as commits do."""
    definition = table(database, columns, name, options)
    sink = sink_of(operations(definition, "INSERT INTO t SELECT * FROM t")[-1], {TIME_ZONE.name: zone})
    with closing(sink.open(SUBTASK)):
        for number, rows in parcels:
            source = Simulation("SELECT * FROM f", {"f": Feed(columns, rows, "retract")}, seed=number)
            batches, source.send = [], lambda element: batches.append(element)  # noqa: B023
            source.run()
            batches = [each for each in batches if hasattr(each, "columns")]
            sink.publisher(SUBTASK).publish(Parcel("writer", number, 0, 1, []), batches)


ORDERS = "id INT, customer BIGINT, pt AS PROCTIME()"
CUSTOMERS = "id INT, name STRING, tier INT, PRIMARY KEY (id) NOT ENFORCED"
JOIN = "JOIN c FOR SYSTEM_TIME AS OF o.pt"


def customers(database, options=None):
    database.run(
        "CREATE TABLE customers (id int PRIMARY KEY, name text, tier int);"
        "INSERT INTO customers VALUES (1, 'Ada', 1), (2, 'Bo', 2), (3, 'Cy', 2), (4, NULL, NULL)"
    )
    return table(database, CUSTOMERS, "customers", options)


class EveryDatabase:
    """A subclass has a fixture `database`, which is empty."""

    def test_values_of_each_type_are_written_read_and_found_again(self, database):
        types = {
            "BOOLEAN": ("boolean", [True, False]),
            "TINYINT": ("smallint", [-128, 127]),
            "SMALLINT": ("smallint", [-32768, 1]),
            "INT": ("int", [-(2**31), 2**31 - 1]),
            "BIGINT": ("bigint", [-(2**63), 2**63 - 1]),
            "FLOAT": ("real", [1.5, float("-inf")]),
            "DOUBLE": ("double precision", [0.1 + 0.2, 1e-300]),
            "DECIMAL(12, 3)": ("numeric(12, 3)", [Decimal("-123456789.012"), Decimal("0.500")]),
            "STRING": ("text", ["a", "b"]),
            "BYTES": ("bytea", [b"\0\\\xff", b""]),
            "DATE": ("date", [dt.date(1, 1, 1), dt.date(9999, 12, 31)]),
            "TIME(3)": ("time", [dt.time(23, 59, 59, 999_000), dt.time()]),
            "TIMESTAMP(3)": ("timestamp", [dt.datetime(1969, 12, 31, 1, 2, 3, 4_000), dt.datetime(2025, 1, 1)]),
            "TIMESTAMP_LTZ(6)": ("timestamptz", [dt.datetime(2025, month, 1, 1, 2, 3, 4, dt.UTC) for month in (1, 7)]),
        }
        columns = ", ".join(f"c{n} {name}" for n, name in enumerate(types))
        stored = ", ".join(f"c{n} {name}" for n, (name, _) in enumerate(types.values()))
        rows = list(zip(*([*values, None] for _, values in types.values()), strict=True))
        rows[2] = (*rows[2][:3], 0, *rows[2][4:])
        database.run(f"CREATE TABLE t ({stored}); CREATE TABLE k ({stored}, PRIMARY KEY (c3))")
        publish(database, columns, (1, rows), zone="Asia/Tokyo")
        publish(database, f"{columns}, PRIMARY KEY (c3) NOT ENFORCED", (2, rows), name="k", zone="GMT-03:30")
        assert select("SELECT * FROM t", t=table(database, columns)) == rows
        assert in_order(select("SELECT * FROM k", k=table(database, columns, "k"))) == in_order(rows)
        on = " AND ".join(f"o.c{n} = c.c{n}" for n in range(len(types)))
        left = Feed(f"{columns}, pt AS PROCTIME()", rows)
        assert select(f"SELECT c.* FROM o {JOIN} ON {on}", o=left, c=table(database, columns)) == rows[:2]

    @pytest.mark.parametrize("key", ["", ', PRIMARY KEY (`a"b; --`) NOT ENFORCED'])
    def test_names_and_values_stay_text(self, database, key):
        database.run(
            """CREATE TABLE "it's.%s""; x" ("a""b; --" text PRIMARY KEY, "$1 ?" text, userid int, "Mixed" int)"""
        )
        name, columns = "it's.%s\"; x", '`a"b; --` STRING, `$1 ?` STRING, userId INT, mixed INT'
        rows = [(text, text, 1, 2) for text in AWKWARD]
        publish(database, columns + key, (1, rows), name=name)
        assert in_order(select("SELECT * FROM c", c=table(database, columns, name))) == in_order(rows)
        left = Feed("k STRING, pt AS PROCTIME()", [(text,) for text in ["nul\0", *AWKWARD]])
        query = f'SELECT c.* FROM o {JOIN} ON o.k = c.`a"b; --`'
        assert select(query, o=left, c=table(database, columns, name)) == rows

    def test_a_parcel_that_is_published_again_adds_no_rows(self, database):
        database.run("CREATE TABLE t (n int)")
        publish(database, "n INT", (1, [(1,), (1,)]), (1, [(1,), (1,)]), (2, [(2,)]), (1, [(1,), (1,)]))
        assert database.run("SELECT n FROM t ORDER BY n") == [(1,), (1,), (2,)]

    def test_a_parcel_that_fails_leaves_neither_rows_nor_its_marker(self, database):
        database.run("CREATE TABLE t (n int CHECK (n < 200))")
        with pytest.raises(DataError, match=r"(?i)check constraint"):
            publish(database, "n INT", (1, [(n,) for n in range(201)]))
        publish(database, "n INT", (1, [(7,)]))
        assert database.run("SELECT n FROM t") == [(7,)]

    def test_changes_apply_by_key_and_a_stale_parcel_undoes_nothing(self, database):
        database.run("CREATE TABLE t (a int, b text, v int, PRIMARY KEY (a, b))")
        first = [change("+I", n, "x", 0) for n in range(4)]
        second = [change("+U", 0, "x", 1), change("-D", 1, "x", 0), change("-D", 2, "x", 0), change("+I", 2, "x", 5)]
        second += [change("+I", 9, "x", 0), change("-D", 9, "x", 0), change("+U", 0, "x", 2), change("-D", 3, "y", 0)]
        columns = "a INT, b STRING, v INT, PRIMARY KEY (a, b) NOT ENFORCED"
        publish(database, columns, (1, first), (2, second), (1, first))
        assert database.run("SELECT a, v FROM t ORDER BY a") == [(0, 2), (2, 5), (3, 0)]

    def test_partitions_leave_no_fraction_out(self, database):
        database.run(f"CREATE TABLE t (v numeric); INSERT INTO t {numbers(100)} n / 4.0 FROM n")
        bounds = {"column": "V", "num": 7, "lower-bound": 2, "upper-bound": 20}
        parts = table(database, "v DOUBLE", options={f"scan.partition.{key}": each for key, each in bounds.items()})
        assert select("SELECT * FROM t", t=parts) == [(n / 4,) for n in range(8, 81)]

    def test_a_scan_reads_only_the_columns_that_are_used(self, database):
        database.run("CREATE TABLE t (a int); INSERT INTO t VALUES (1), (2); CREATE VIEW v AS SELECT * FROM t")
        for name in "tv":
            assert select("SELECT a FROM t", t=table(database, "gone STRING, a INT", name)) == [(1,), (2,)]
            assert select("SELECT 7 FROM t", t=table(database, "gone STRING", name)) == [(7,), (7,)]

    def test_a_scan_with_a_key_goes_on_although_the_table_has_changed(self, database):
        database.run("CREATE TABLE t (a text, b int, v int, PRIMARY KEY (a, b))")
        database.run(f"INSERT INTO t {numbers(900)} 'k' || n % 7, n, 0 FROM n")
        scan = Scan(definition := table(database, "b INT"))
        read = scan.page() + scan.page()
        scan.reader.close()
        database.run(f"UPDATE t SET v = 1 WHERE b % 2 = 0; DELETE FROM t WHERE b = {read[0][0]}")
        assert len(read) < 900
        assert Counter(read + Scan(definition, scan.reader.position()).rest()) == {(n,): 1 for n in range(1, 901)}

    def test_a_scan_of_a_view_goes_on_only_if_what_it_has_read_is_the_same(self, database):
        database.run(f"CREATE TABLE t (n int); INSERT INTO t {numbers(900)} n % 300 FROM n")
        database.run("CREATE VIEW v AS SELECT n FROM t ORDER BY n DESC")
        scan = Scan(definition := table(database, "n INT", "v"))
        read = scan.page()
        scan.reader.close()
        assert read + Scan(definition, scan.reader.position()).rest() == database.run("SELECT * FROM v")
        database.run("DELETE FROM t WHERE n = 298")
        with pytest.raises(DataError, match="have changed since"):
            Scan(definition, scan.reader.position()).rest()

    def test_a_lookup_keeps_the_order_of_rows(self, database):
        orders = [(n, key) for n, key in enumerate([3, 1, None, 9, 3, 2**40, 4, 2] * 50)]
        names = {1: "Ada", 2: "Bo", 3: "Cy", 4: None}
        tables = {"o": Feed(ORDERS, orders), "c": customers(database)}
        query = "SELECT o.id, c.name FROM o {} ON c.id = o.customer"
        assert select(query.format(f"LEFT {JOIN}"), **tables) == [(n, names.get(key)) for n, key in orders]
        assert select(query.format(JOIN), **tables) == [(n, names[key]) for n, key in orders if key in names]

    @pytest.mark.parametrize(
        ("columns", "name", "words"),
        [
            ("id INT", "customer", "no table or view 'customer'.*\n.*`customers`"),
            ("id INT", "(SELECT 1) AS t", "Create a view"),
            ("nme STRING", "customers", "no column `nme`.*\n.*`name`"),
            ("name INT", "customers", "`name`.* INT"),
            ("id TINYINT", "CUSTOMERS", "holds '300', which is not a TINYINT"),
        ],
    )
    def test_a_table_that_is_not_as_declared_is_refused(self, database, columns, name, words):
        customers(database)
        database.run("INSERT INTO customers VALUES (300, 'Di', 1)")
        with pytest.raises(DataError, match=words):
            select("SELECT * FROM t", t=table(database, columns, name))

    def test_a_key_that_the_database_lacks_is_refused(self, database):
        database.run("CREATE TABLE t (n int)")
        with pytest.raises(DataError, match="ON CONFLICT"):
            publish(database, "n INT, PRIMARY KEY (n) NOT ENFORCED", (1, []))

    def test_a_stream_runs_a_statement_for_each_row(self, database):
        database.run('CREATE TABLE t (id int PRIMARY KEY, "why?" text, seen int, at timestamp)')
        statement = """INSERT INTO t AS t (id, "why?", seen, at) VALUES (?, ? || '?', 1, ?) -- Really?
            ON CONFLICT (id) DO UPDATE SET seen = t.seen + 1"""
        row_type = Types.ROW([Types.INT(), Types.STRING(), Types.SQL_TIMESTAMP()])
        moment = dt.datetime(2025, 1, 1, 1, 2, 3, 4)
        connection = JdbcConnectionOptions.JdbcConnectionOptionsBuilder().with_url(database.url_with_login).build()
        sink = JdbcSink.sink(statement, row_type, connection, JdbcExecutionOptions.builder().with_batch_size(9).build())
        env = StreamExecutionEnvironment.get_execution_environment().set_parallelism(1)
        env.from_collection([(1, "it's", moment), (2, None, None), (1, "x", None)], row_type).add_sink(sink)
        env.execute()
        stored = table(database, "id INT, `why?` STRING, seen INT, `at` TIMESTAMP(6)")
        assert select("SELECT * FROM t", t=stored) == [(1, "it's?", 2, moment), (2, None, 1, None)]
