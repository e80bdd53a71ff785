import datetime as dt
import random
from collections import Counter

import pytest

from tailrace.common.errors import SqlError
from tailrace.table import TableDescriptor
from tailrace.table.expressions import col


@pytest.fixture
def batch(env):
    env.get_config().set("execution.runtime-mode", "batch")
    return env


def rows(env, sql):
    found = list(env.execute_sql(sql).collect())
    assert {str(row.get_row_kind()) for row in found} <= {"+I"}
    return sorted(map(tuple, found), key=repr)


def test_only_final_rows_pass_between_operations(batch):
    chance = random.Random(1)
    keys = [chance.randrange(500) for _ in range(3000)]
    batch.create_temporary_view("t", batch.from_elements([(key,) for key in keys], ["k"]))
    sizes = Counter(Counter(keys).values())
    nested = "SELECT n, COUNT(*) FROM (SELECT COUNT(*) AS n FROM t GROUP BY k) GROUP BY n"
    assert rows(batch, nested) == sorted(sizes.items(), key=repr)
    assert rows(batch, "SELECT 6000 / (n - 1) FROM (SELECT COUNT(*) AS n FROM t)") == [(2,)]
    assert rows(batch, "SELECT COUNT(*), SUM(k) FROM t WHERE k < 0") == [(0, None)]
    joined = rows(batch, "SELECT t.k, u.k FROM t LEFT JOIN (VALUES 7, 8) AS u(k) ON t.k = u.k")
    assert joined == sorted(((key, key if key in (7, 8) else None) for key in keys), key=repr)


def test_windows_need_no_watermark(batch):
    at = [dt.datetime(2024, 1, 1, 0, minute) for minute in (0, 5, 1)]
    batch.create_temporary_view("t", batch.from_elements([*at, None], "TIMESTAMP(6)").alias("ts"))
    expected = [(at[0], 2), (at[1], 1)]
    windows = "TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '5' MINUTE)"
    assert rows(batch, f"SELECT window_start, COUNT(*) FROM {windows} GROUP BY window_start, window_end") == expected
    older = "SELECT TUMBLE_START(ts, INTERVAL '5' MINUTE), COUNT(*) FROM t GROUP BY TUMBLE(ts, INTERVAL '5' MINUTE)"
    assert rows(batch, older + " ORDER BY 1") == expected
    assert batch.sql_query(f"SELECT * FROM {windows}").get_schema().get_field_count() == 4


def test_an_aggregate_reaches_an_append_only_sink(batch, tmp_path):
    sink = TableDescriptor.for_connector("filesystem").option("path", str(tmp_path)).format("csv").build()
    words = batch.from_elements([("a",), ("b",), ("a",)], ["w"])
    words.group_by(col("w")).select(col("w"), col("w").count).execute_insert(sink).wait()
    assert sorted(line for file in tmp_path.iterdir() for line in file.read_text().split()) == ["a,2", "b,1"]


def test_null_sorts_last_in_the_table_api(batch):
    table = batch.from_elements([2, None, 1, 3], "INT").order_by(col("value").asc)
    assert [row[0] for row in table.offset(2).fetch(2).execute().collect()] == [3, None]


def test_endless_input_is_refused(batch):
    batch.execute_sql("CREATE TABLE g (n INT) WITH ('connector' = 'datagen')")
    with pytest.raises(SqlError, match="`g` may never end"):
        batch.execute_sql("SELECT * FROM g")
