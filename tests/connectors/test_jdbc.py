"""The jdbc connector on SQLite, and its URLs. tests/system/test_postgres.py has PostgreSQL."""

from decimal import Decimal

import pytest

from tailrace.common.connectors.jdbc.urls import address_of
from tailrace.common.errors import DataError, SqlError
from tests.support.databases import EveryDatabase, SqliteFile, operations, publish, select, table


@pytest.fixture
def database(tmp_path):
    return SqliteFile(tmp_path / "a #%41.db")


class TestSqlite(EveryDatabase):
    pass


def test_a_missing_file_is_not_created(database):
    with pytest.raises(DataError, match="no SQLite file"):
        select("SELECT * FROM t", t=table(database, "n INT"))
    assert not database.path.exists()


def test_a_decimal_that_would_be_rounded_is_refused(database):
    database.run("CREATE TABLE t (v numeric); CREATE TABLE exact (v text)")
    rows = [(Decimal("1234567890123456.78"),)]
    with pytest.raises(DataError, match="would round"):
        publish(database, "v DECIMAL(38, 2)", (1, rows))
    publish(database, "v DECIMAL(38, 2)", (1, rows), name="exact")
    assert select("SELECT * FROM t", t=table(database, "v DECIMAL(38, 2)", "exact")) == rows


def test_values_of_another_type_are_converted_only_where_nothing_is_lost(database):
    database.run("CREATE TABLE t (v PRIMARY KEY, rowid) WITHOUT ROWID; INSERT INTO t VALUES (1, 0), ('2', 0)")
    assert select("SELECT * FROM t", t=table(database, "v INT")) == [(1,), (2,)]
    database.run("INSERT INTO t VALUES (2.5, 0)")
    assert select("SELECT * FROM t", t=table(database, "v STRING")) == [("1",), ("2.5",), ("2",)]
    with pytest.raises(DataError, match=r"holds '2\.5'"):
        select("SELECT * FROM t", t=table(database, "v INT"))


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("shop", {"host": "localhost", "port": "5432", "dbname": "shop", "user": "ada"}),
        ("//a:1,[::1]/my%20db", {"host": "a,::1", "port": "1,5432", "dbname": "my db"}),
        ("//a/d?user=bo&password=x%26y+z&reWriteBatchedInserts=true", {"user": "bo", "password": "x&y z"}),
        ("//a/d?ssl", {"sslmode": "verify-full"}),
        ("//a/d?sslmode=verify-ca&ssl=true", {"sslmode": "verify-ca"}),
        ("//a/?targetServerType=primary&connectTimeout=3", {"target_session_attrs": "primary", "connect_timeout": "3"}),
    ],
)
def test_a_url_means_what_it_does_to_the_java_driver(url, expected):
    assert address_of(f"jdbc:postgresql:{url}", "ada", "", "").parameters.items() >= expected.items()


@pytest.mark.parametrize(
    ("columns", "options", "words"),
    [
        ("n INT", {"url": "jdbc:mysql://a/d?password=sesame"}, "must start with"),
        ("n INT", {"url": "jdbc:postgresql://ada:sesame@a/d"}, "does not name a host"),
        ("n INT", {"url": "jdbc:postgresql://a/d;password=sesame"}, "does not name a host"),
        ("n INT", {"url": "jdbc:postgresql://a/d?sslfactory=mine&password=sesame"}, "sslfactory"),
        ("n INT", {"url": "jdbc:sqlite::memory:"}, "must name a file"),
        ("n INT", {"pasword": "sesame"}, "Did you mean `password`"),
        ("n INT", {"scan.partition.column": "n"}, "also needs scan.partition.num"),
        ("n INT", {"lookup.cache": "PARTIAL"}, "nothing limits it"),
        ("n INT", {"lookup.cache.ttl": "1 s"}, "only go together"),
        ("n MAP<INT, INT>", {}, "cannot hold"),
        ("n TIMESTAMP(9)", {}, "at most 6"),
    ],
)
def test_bad_definitions_are_refused_without_showing_a_password(database, columns, options, words):
    with pytest.raises(SqlError, match=words) as refusal:
        operations(table(database, columns, options=options), "SELECT * FROM t")
    assert "sesame" not in str(refusal.value)
