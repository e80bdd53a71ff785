"""Names, types and values here are those that PyFlink 2.3 gives."""

import inspect

import pytest

from tailrace.common.errors import SqlError
from tailrace.common.functions.aggregates import AGGREGATES
from tailrace.common.functions.registry import FUNCTIONS
from tailrace.table import DataTypes
from tailrace.table._built_ins import BuiltIns
from tailrace.table.expressions import call, call_sql, col, lit, log, range_, row_interval, with_columns
from tailrace.table.window import Slide, Tumble

a, b, s, r, ts, w = map(col, ["a", "b", "s", "r", "ts", "w"])


@pytest.fixture
def table(env):
    env.execute_sql("""
        CREATE TABLE t (a INT, b BIGINT NOT NULL, s STRING, r ROW<x INT, y STRING>,
            ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
        WITH ('connector' = 'datagen')
    """)
    return env.from_path("t")


def names(table):
    return " ".join(table.get_resolved_schema().get_column_names())


def test_names_of_results(table):
    assert names(table.select(a + 1, a, r.flatten, a.cast(DataTypes.STRING()))) == "_c0 a r$x r$y a-STRING"
    assert names(table.select(a.sum, a.sum + 1, a.max.alias("z"), b.count)) == "EXPR$0 _c1 z EXPR$1"
    assert names(table.select(with_columns(range_("a", "s"))).add_columns(a + 1)) == "a b s _c3"
    windowed = table.window(Tumble.over(lit(5).seconds).on(ts).alias("w")).group_by(w, a)
    assert names(windowed.select(b.sum, w.start, a, b.count)) == "EXPR$0 EXPR$1 a EXPR$2"


def test_values(env):
    values = [s.position("xab"), s.locate("xxab"), log(8, 2), s + 1, ~(a > 1), call("upperCase", s), call_sql("a + 1")]
    values += [s.substring(begin_index=2), s.like("a%"), s.trim_leading("a"), s.is_json(), a.if_null(7).in_(1, 7)]
    (row,) = env.from_elements([(None, "ab")], "ROW<a INT, s STRING>").select(*values).execute().collect()
    assert list(row) == [2, 3, 3.0, "ab1", True, "AB", None, "b", True, "b", False, True]


def test_each_listed_method_names_a_function():
    documented = {name: inspect.getdoc(getattr(BuiltIns, name)) for name in vars(BuiltIns) if name[0] != "_"}
    known = {entry.help for overloads in FUNCTIONS.values() for entry in overloads.values()}
    known |= {entry.help for entry in AGGREGATES.values()}
    assert [name for name, text in documented.items() if not any(each in (text or "") for each in known)] == []


def test_an_error_points_at_the_python_call(table):
    with pytest.raises(SqlError, match="no column `nope`") as raised:
        table.select(a, col("nope") + 1)
    assert raised.value.at.script.name == __file__
    assert raised.value.at.text == 'col("nope")'


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda t: t.select("a"), r'Write col\("a"\)'),
        (lambda t: t.where(a > 1 and b > 1), "neither true nor false"),
        (lambda t: t.join(t), "two columns named"),
        (lambda t: t.group_by(a).select(b), "neither grouped by nor aggregated"),
        (lambda t: t.window(Slide.over(lit(1).hours).on(ts).alias("w")), "every"),
    ],
)
def test_misuse_is_refused(table, misuse, message):
    with pytest.raises(SqlError, match=message):
        misuse(table)


def test_where_after_join_makes_an_interval_join(table):
    other = table.select(a.alias("a2"), ts.alias("ts2"))
    joined = table.join(other).where((a == col("a2")) & ts.between(col("ts2"), col("ts2") + lit(1).minutes))
    assert "IntervalJoin" in joined.explain()


def test_windows_of_rows(env):
    env.create_temporary_view("n", env.from_elements([(n,) for n in range(1, 8)], ["a"]))
    rows = env.sql_query("SELECT a, PROCTIME() AS ts FROM n")
    window = Slide.over(row_interval(3)).every(row_interval(2)).on(ts).alias("w")
    assert [row[0] for row in rows.window(window).group_by(w).select(a.sum).execute().collect()] == [6, 12, 18]
