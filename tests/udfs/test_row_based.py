import pandas as pd
import pytest

from tailrace.common import Row
from tailrace.common.errors import SqlError
from tailrace.table import EnvironmentSettings, TableEnvironment
from tailrace.table.expressions import call, col, lit
from tailrace.table.udf import TableAggregateFunction, udaf, udf, udtaf, udtf
from tailrace.table.window import Over, Slide
from tests.support.simulation import folded

ROWS = "(VALUES (1, 'a b'), (2, 'c'), (2, '')) t(n, s)"


@pytest.fixture
def table(env):
    return env.sql_query(f"SELECT * FROM {ROWS}")


def final(table):
    rows = folded((str(row.get_row_kind()), *row) for row in table.execute().collect())
    return table.get_resolved_schema().get_column_names(), rows


def test_map(table):
    one_by_one = udf(lambda row: Row(row.n * 2, row.s), result_type="ROW<a INT, b STRING>")
    at_once = udf(
        lambda rows: pd.concat([rows.n * 2, rows.s], axis=1), result_type="ROW<a INT, b STRING>", func_type="pandas"
    )
    assert final(table.map(one_by_one)) == final(table.map(at_once)) == (["a", "b"], [(2, "a b"), (4, ""), (4, "c")])


def test_flat_map_and_lateral_joins(env, table):
    words = udtf(lambda row: map(Row, row.s.split()), result_types=["STRING"])
    assert final(table.flat_map(words)) == (["f0"], [("a",), ("b",), ("c",)])
    assert final(table.join_lateral(words.alias("w"), col("w") > "b")) == (["n", "s", "w"], [(2, "c", "c")])
    env.create_temporary_function("split", udtf(lambda s: s.split(), result_types="STRING"))
    padded = table.where(col("n") == 2).left_outer_join_lateral(call("split", col("s")).alias("w"))
    assert final(padded)[1] == [(2, "", None), (2, "c", "c")]
    with pytest.raises(SqlError, match="Two columns would be called `s`"):
        table.join_lateral(words.alias("s"))


def test_aggregate_and_flat_aggregate(table):
    class Longest(TableAggregateFunction):
        def create_accumulator(self):
            return []

        def accumulate(self, accumulator, row):
            accumulator[:] = sorted([*accumulator, row.s], key=len)[-2:]

        def emit_value(self, accumulator):
            return accumulator

    sizes = udaf(lambda rows: Row(len(rows), rows.s.max()), result_type="ROW<a INT, b STRING>", func_type="pandas")
    aggregated = (
        table.group_by(col("n")).aggregate(sizes.alias("size", "last")).select(col("n"), col("size"), col("last"))
    )
    assert final(aggregated)[1] == [(1, 1, "a b"), (2, 2, "c")]
    longest = udtaf(Longest(), result_type="STRING")
    assert final(table.flat_aggregate(longest.alias("text")).select(col("text"))) == (["text"], [("a b",), ("c",)])


@pytest.mark.parametrize("settings", [EnvironmentSettings.in_streaming_mode, EnvironmentSettings.in_batch_mode])
def test_pandas_aggregates_in_windows(settings, tmp_path):
    env = TableEnvironment.create(settings())
    (tmp_path / "rows.csv").write_text("".join(f"{n},2024-01-01 00:00:0{n}\n" for n in range(4)))
    env.execute_sql(
        "CREATE TABLE t (n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts) "
        f"WITH ('connector' = 'filesystem', 'path' = '{tmp_path}', 'format' = 'csv')"
    )
    mean, table = udaf(lambda n: n.mean(), result_type="DOUBLE", func_type="pandas"), env.from_path("t")
    slide = table.window(Slide.over(lit(4).seconds).every(lit(2).seconds).on(col("ts")).alias("w")).group_by(col("w"))
    assert final(slide.select(mean(col("n"))))[1] == [(0.5,), (1.5,), (2.5,)]
    running = table.over_window(Over.order_by(col("ts")).alias("w")).select(mean(col("n")).over(col("w")))
    assert final(running)[1] == [(0.0,), (0.5,), (1.0,), (1.5,)]
