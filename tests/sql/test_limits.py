"""Large SQL plans quickly, and SQL past a limit is refused quickly."""

import time

import pytest

from tailrace.common.errors import SqlError
from tests.support.planning import PlanningSession

TABLE = "CREATE TABLE t (a INT, b INT) WITH ('connector' = 'datagen');"
PATIENCE_S = 10  # Of processor time, and far above what any of these takes. Gone wrong, they take hours.


def listed(count, item, separator=", "):
    return separator.join(item.format(i=index) for index in range(count))


def nested(count, wrapper, core):
    for index in range(count):
        core = wrapper.format(core, i=index)
    return core


def chained_ctes(count, step):
    steps = ", ".join(f"v{index + 1} AS ({step.format(f'v{index}')})" for index in range(count))
    return f"WITH v0 AS (TABLE t), {steps} SELECT * FROM v{count} WHERE b = 1"


def chained_views(count, step):
    """Each is filled in after the one that uses it was made, so that making them does not take quadratic time."""
    made = listed(count + 1, "CREATE VIEW v{i} AS TABLE t;", "")
    altered = (f"ALTER VIEW v{index + 1} AS {step.format(f'v{index}')};" for index in reversed(range(count)))
    return f"{made} {' '.join(altered)} TABLE v{count}"


LARGE = {
    "columns": f"CREATE TABLE w ({listed(1000, 'c{i} INT')}) WITH ('connector' = 'datagen'); SELECT DISTINCT * FROM w",
    "union": listed(200, "SELECT a + {i} FROM t", " UNION ALL "),
    "in list": f"SELECT a FROM t WHERE a IN ({listed(10_000, '{i}')})",
    "case": f"SELECT CASE {listed(200, 'WHEN a = {i} THEN {i}', ' ')} END FROM t",
    "sum": f"SELECT {'a + ' * 1000} COUNT(*) FROM t GROUP BY a",
    "doubling sum": chained_ctes(100, "SELECT a + a AS a, b FROM {0}"),
    "doubling union": chained_ctes(60, "TABLE {0} UNION ALL TABLE {0}"),
    "doubling join": chained_ctes(60, "SELECT x.a, y.b FROM {0} x JOIN {0} y ON x.a = y.a"),
    "doubling views": chained_views(60, "TABLE {0} UNION ALL TABLE {0}"),
    "doubling correlation": f"SELECT ({nested(40, 'SELECT x + x AS x FROM ({0})', 'SELECT t.a AS x')}) FROM t",
    "deep correlation": nested(30, "SELECT a FROM t t{i} WHERE EXISTS ({0})", "SELECT a FROM t WHERE a < t29.a"),
    "stray hints": "SELECT 1 " + "/*+ x */ " * 15_000,
}

TOO_LARGE = {
    "4,000,000": "SELECT 1" + " " * 4_000_000,
    "300,000 words": f"SELECT a FROM t WHERE a IN ({'1,' * 1_000_000} 1)",
    "1,200 levels deep.": f"SELECT {'(' * 10_000} 1 {')' * 10_000}",
    "1,200 levels": f"SELECT {'a + ' * 5000} a FROM t",
    "chains more than 2,000": chained_ctes(1000, "SELECT a, MAX(b) AS b FROM {0} GROUP BY a"),
    "20,000 columns": chained_ctes(40, "SELECT * FROM {0} x, {0} y"),
    "20,000 parts": chained_ctes(40, "SELECT ROW(a, a) AS a, b FROM {0}"),
    "100 levels": chained_ctes(200, "SELECT ARRAY[a] AS a, b FROM {0}"),
    "50,000 calls": f"SELECT {nested(40, '({0}) BETWEEN FALSE AND TRUE', 'a = 1')} FROM t",
    "20,000 operations": nested(30, "SELECT a FROM t t{i} WHERE b NOT IN ({0})", "SELECT a FROM t WHERE a < t29.a"),
    "Views nest more than 200": chained_views(300, "SELECT * FROM {0}"),
    "nest too deeply together": chained_views(25, nested(100, "SELECT * FROM ({0})", "TABLE {0}")),
}


@pytest.fixture(autouse=True)
def quickly():
    start = time.process_time()
    yield
    assert time.process_time() - start < PATIENCE_S


@pytest.mark.parametrize("name", LARGE)
def test_large_statement_is_planned(name):
    assert PlanningSession().run(TABLE + LARGE[name]).vertices


@pytest.mark.parametrize("words", TOO_LARGE)
def test_statement_past_a_limit_is_refused(words):
    with pytest.raises(SqlError, match=rf"^<sql>:\d+:\d+: .*{words}"):
        PlanningSession().run(TABLE + TOO_LARGE[words])
