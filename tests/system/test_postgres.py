"""The jdbc connector on a real PostgreSQL."""

import contextlib
import datetime as dt
import threading
from collections import Counter
from decimal import Decimal

import pytest

from tailrace.common.connectors.jdbc.postgres import writing
from tailrace.common.errors import DataError
from tests.support import commands
from tests.support.databases import (
    AWKWARD,
    JOIN,
    ORDERS,
    EveryDatabase,
    Patient,
    Scan,
    change,
    customers,
    publish,
    select,
    table,
)
from tests.support.servers.postgres import PASSWORD, Postgres
from tests.support.simulation import Feed
from tests.support.tools import free_port


@pytest.fixture(scope="module")
def server():
    with Postgres() as running:
        yield running


@pytest.fixture
def database(server):
    server.run("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'tailrace'")
    server.run("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return server


class TestPostgres(EveryDatabase):
    pass


@pytest.mark.parametrize("key", ["", ", PRIMARY KEY (id) NOT ENFORCED"])
def test_arrays_and_the_types_that_pass_as_text(database, key):
    database.run(
        "CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN small AS int CHECK (VALUE < 9);"
        "CREATE TABLE t (id uuid PRIMARY KEY, j jsonb, m mood, c char(3), s small, big numeric(38, 2), "
        "texts varchar[], ints bigint[], sums numeric[], times timestamp[], blobs bytea[]);"
        "CREATE VIEW v AS SELECT * FROM t"
    )
    columns = (
        "id STRING, j STRING, m STRING, c CHAR(3), s INT, big DECIMAL(38, 2), texts ARRAY<STRING>, ints ARRAY<INT>, "
        "sums ARRAY<DECIMAL(4, 1)>, times ARRAY<TIMESTAMP(6)>, blobs ARRAY<BYTES>"
    )
    ids = [f"{n}0000000-0000-0000-0000-000000000000" for n in range(3)]
    full = [[*AWKWARD, None], [1, None], [Decimal("1.5")], [dt.datetime(2025, 1, 1, 1, 1, 1, 1)], [b'\\"', b""]]
    rows = [
        (ids[0], '{"a": [1]}', "ok", "a  ", 8, Decimal(f"{'9' * 36}.99"), *full),
        (ids[1], *[None] * 5, *[[]] * 5),
        (ids[2], *[None] * 10),
    ]
    publish(database, columns + key, (1, rows))
    for name in "tv":
        assert select("SELECT * FROM t", t=table(database, columns, name)) == rows
    left = Feed("k STRING, pt AS PROCTIME()", [("no uuid",), (ids[0],), ("ok",)])
    for column in ("id", "m"):
        assert select(f"SELECT c.* FROM o {JOIN} ON o.k = c.{column}", o=left, c=table(database, columns)) == rows[:1]


@pytest.mark.parametrize(
    ("stored", "value", "declared"),
    [
        ("timestamp", "infinity", "TIMESTAMP(3)"),
        ("date", "-infinity", "DATE"),
        ("time", "24:00", "TIME"),
        ("numeric", "NaN", "DECIMAL(5, 2)"),
        ("numeric", "1000", "DECIMAL(5, 2)"),
        ("numeric", "1.5", "INT"),
        ("bigint", "3000000000", "INT"),
        ("int[]", "{{1},{2}}", "ARRAY<INT>"),
    ],
)
def test_a_value_that_does_not_fit_is_never_misread(database, stored, value, declared):
    database.run(f"CREATE TABLE t (v {stored}); INSERT INTO t VALUES ('{value}')")
    with pytest.raises(DataError, match="in PostgreSQL at"):
        select("SELECT * FROM t", t=table(database, f"v {declared}"))


@pytest.mark.parametrize("key", ["", ", PRIMARY KEY (id) NOT ENFORCED"])
def test_text_that_is_too_long_is_not_cut(database, key):
    database.run("CREATE DOMAIN code AS varchar(2); CREATE TABLE t (id int PRIMARY KEY, v code)")
    with pytest.raises(DataError, match="too long"):
        publish(database, "id INT, v STRING" + key, (1, [(1, "abc")]))


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "GMT+09:00"])
def test_times_with_and_without_a_zone_convert_in_the_session_zone(database, zone):
    database.run("CREATE TABLE t (instant timestamptz, wall timestamp)")
    columns = "instant TIMESTAMP(3), wall TIMESTAMP_LTZ(3)"
    wall, instant = dt.datetime(2025, 1, 1, 9), dt.datetime(2025, 1, 1, tzinfo=dt.UTC)
    publish(database, columns, (1, [(wall, instant)]), zone=zone)
    assert database.run("SELECT * FROM t") == [(instant, wall)]
    assert select("SELECT * FROM t", config={"table.local-time-zone": zone}, t=table(database, columns)) == [
        (wall, instant)
    ]


def test_a_bulk_load_may_meet_keys_that_are_there(database, monkeypatch):
    monkeypatch.setattr(writing, "_BULK_ROWS", 1)
    database.run("CREATE TABLE t (k int PRIMARY KEY, v int); INSERT INTO t VALUES (150, 0)")
    rows = [(key, 1) for key in range(300)]
    publish(database, "k INT, v INT, PRIMARY KEY (k) NOT ENFORCED", (1, rows))
    assert database.run("SELECT * FROM t ORDER BY k") == rows


@pytest.mark.parametrize("texts", [[""], [None], ["\x02", ""], ["\x02", None], ["a\x01", None], ["\x01"], []])
def test_texts_that_look_like_the_marks_between_texts(database, texts):
    database.run("CREATE TABLE t (id serial PRIMARY KEY, v text)")
    database.run("INSERT INTO t (v) SELECT unnest(%s::text[])", [texts])
    assert select("SELECT * FROM t", t=table(database, "v STRING")) == [(text,) for text in texts]


def test_schemas(database):
    database.run('DROP SCHEMA IF EXISTS "My.Shop" CASCADE; CREATE SCHEMA "My.Shop"; CREATE TABLE "My.Shop"."T" (n int)')
    publish(database, "n INT", (1, [(1,)]), name='"My.Shop".T')
    url = {"url": f'{database.url_with_login}&currentSchema="My.Shop"'}
    assert select("SELECT * FROM t", t=table(database, "n INT", "T", url)) == [(1,)]
    assert database.run('SELECT parcel FROM "My.Shop".tailrace_commits') == [(1,)]


@pytest.mark.parametrize(
    "definition",
    [
        "CREATE TABLE t (n int PRIMARY KEY)",
        "CREATE TABLE t (n int)",
        "CREATE TABLE t (n int) PARTITION BY RANGE (n); CREATE TABLE p PARTITION OF t DEFAULT",
    ],
)
def test_a_scan_rides_out_a_restart_and_resumes_from_a_position(database, definition):
    database.run(f"{definition}; INSERT INTO t SELECT generate_series(1, 60000)")
    scan = Scan(table(database, "n INT"))
    first, position = scan.page() + scan.page(), scan.reader.position()
    database.restart()
    everything = {(n,): 1 for n in range(1, 60001)}
    assert Counter(first + scan.rest()) == everything
    assert Counter(first + Scan(table(database, "n INT"), position).rest()) == everything


def test_a_scan_sees_one_moment_and_one_without_a_key_will_not_resume_on_moved_rows(database):
    database.run("CREATE TABLE t (n int, v int); INSERT INTO t SELECT generate_series(1, 20000), 0")
    scan = Scan(table(database, "n INT"))
    first, position = scan.page(), scan.reader.position()
    database.run("UPDATE t SET v = 1 WHERE n % 100 = 0")
    assert first + scan.rest() == [(n,) for n in range(1, 20001)]
    with pytest.raises(DataError, match="have changed since"):
        Scan(table(database, "n INT"), position).rest()


def test_a_key_is_not_trusted_across_inheritance(database):
    database.run(
        "CREATE TABLE t (n int PRIMARY KEY); CREATE TABLE child () INHERITS (t);"
        "INSERT INTO t SELECT generate_series(1, 100); INSERT INTO child SELECT generate_series(2, 100)"
    )
    assert len(Scan(table(database, "n INT")).rest()) == 199


def test_wide_rows_come_in_small_pages(database):
    database.run(
        "CREATE TABLE t (n int PRIMARY KEY, v text); INSERT INTO t SELECT generate_series(1, 400), repeat('x', 100000)"
    )
    sizes = [len(page) for page in iter(Scan(table(database, "v STRING")).page, [])]
    assert (sum(sizes), max(sizes) < 100) == (400, True)


def test_a_lookup_waits_for_the_server_without_holding_up_the_worker(database):
    orders = Feed(ORDERS, [(1, 1), (2, 2)])
    simulation = Patient(f"SELECT c.name FROM o {JOIN} ON o.customer = c.id", {"o": orders, "c": customers(database)})
    assert simulation.step() == [("+I", "Ada")]
    database.stop()
    try:
        for _ in range(3):
            simulation.dataflow.run_round()
        assert len(simulation.changes) == 1
    finally:
        database.start()
    assert simulation.run() == [("+I", "Ada"), ("+I", "Bo")]


def test_a_write_that_the_server_drops_is_done_once(database):
    database.run("CREATE TABLE t (n int)")
    publish(database, "n INT", (1, [(0,)]))
    writing = threading.Thread(target=publish, args=(database, "n INT", (2, [(n,) for n in range(1, 500)])))
    with database.connect() as blocker:
        blocker.execute("BEGIN; SELECT * FROM tailrace_commits FOR UPDATE")
        writing.start()
        commands.eventually(lambda: database.run("SELECT 1 FROM pg_locks WHERE NOT granted"))
        database.restart()
        blocker.close()
    writing.join()
    assert database.run("SELECT count(*), count(DISTINCT n) FROM t") == [(500, 500)]


def test_a_user_who_may_create_no_table_can_upsert_and_is_told_what_appending_needs(database):
    database.run(
        "DROP ROLE IF EXISTS clerk; CREATE ROLE clerk LOGIN PASSWORD 'x'; CREATE TABLE t (n int PRIMARY KEY);"
        "GRANT USAGE ON SCHEMA public TO clerk; GRANT ALL ON t TO clerk"
    )
    clerk = {"url": database.url, "username": "clerk", "password": "x"}
    rows = [change("+I", 1), change("+I", 2), change("-D", 1)]
    publish(database, "n INT, PRIMARY KEY (n) NOT ENFORCED", (1, rows), options=clerk)
    with pytest.raises(DataError, match="CREATE TABLE") as refusal:
        publish(database, "n INT", (2, [(3,)]), options=clerk)
    database.run(f"{str(refusal.value).splitlines()[-1]}; GRANT SELECT, INSERT, UPDATE ON tailrace_commits TO clerk")
    publish(database, "n INT", (2, [(3,)]), options=clerk)
    assert database.run("SELECT n FROM t ORDER BY n") == [(2,), (3,)]


@pytest.mark.parametrize("wrong", ["password", "port"])
def test_a_new_job_that_cannot_connect_says_so_and_shows_no_password(database, tmp_path, wrong):
    port = free_port() if wrong == "port" else database.port
    options = {"url": f"jdbc:postgresql://127.0.0.1:{port}/postgres?user=ada&password=hunter2", "password": "hunter2"}
    insert = "INSERT INTO t SELECT a.n FROM t a JOIN t FOR SYSTEM_TIME AS OF a.pt AS b ON a.n = b.n"
    script = f"CREATE TABLE t {table(database, 'n INT, pt AS PROCTIME()', options=options)};"
    process = commands.start_sql(f"{script} SHOW CREATE TABLE t; EXPLAIN {insert}; {insert}", tmp_path)
    status, out, err = commands.finish(process)
    assert (status, "LookupJoin" in out) == (1, True)
    assert f"Cannot connect to PostgreSQL at 127.0.0.1:{port}/postgres" in err
    assert "hunter2" not in out + err and "Traceback" not in err


def test_killed_workers_double_no_rows_and_no_password_is_stored(database, tmp_path):
    database.run("CREATE TABLE log (n bigint); CREATE TABLE sizes (size bigint PRIMARY KEY, keys bigint)")
    script = f"""
        SET 'execution.checkpointing.interval' = '100 ms';
        SET 'execution.checkpointing.dir' = '{tmp_path}/checkpoints';
        CREATE TABLE n (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '4000',
            'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '20000');
        CREATE TABLE log {table(database, "n BIGINT", "log")};
        CREATE TABLE sizes {table(database, "size BIGINT, keys BIGINT, PRIMARY KEY (size) NOT ENFORCED", "sizes")};
        EXECUTE STATEMENT SET BEGIN
            INSERT INTO log SELECT * FROM n;
            INSERT INTO sizes SELECT size, COUNT(*) FROM (SELECT COUNT(*) AS size FROM n GROUP BY n % 7) GROUP BY size;
        END"""
    with commands.ended(commands.start_sql(script, tmp_path, "-p", "2")) as client:
        for rows in (1, 8000):
            commands.eventually(lambda rows=rows: database.run("SELECT count(*) FROM log")[0][0] >= rows)
            stored = b"".join(contents(tmp_path / "checkpoints"))
            commands.processes(client, "taskmanager.worker")[0].kill()
            assert stored and PASSWORD[5:11].encode() not in stored
        status, _, err = commands.finish(client)
    assert status == 0, err
    assert database.run("SELECT count(*), count(DISTINCT n) FROM log") == [(20000, 20000)]
    assert database.run("SELECT * FROM sizes ORDER BY size") == [(2857, 6), (2858, 1)]


def contents(folder):
    """Old checkpoints may be removed meanwhile."""
    for path in folder.rglob("*"):
        with contextlib.suppress(OSError):
            yield path.read_bytes()
