import datetime as dt
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest

from tailrace.common.errors import SqlError
from tailrace.table import Row
from tailrace.table.expressions import col

TYPE = """ROW<i INT, m DECIMAL(5, 2), t TIMESTAMP(9), z TIMESTAMP_LTZ(3), d DATE, c TIME(3), b BYTES,
    l ARRAY<ROW<x STRING>>, p MAP<STRING, DOUBLE>>"""
MOMENT = dt.datetime(2024, 2, 29, 1, 2, 3, 4000)
FULL = [1, Decimal("1.50"), MOMENT, MOMENT.replace(tzinfo=dt.UTC), MOMENT.date(), MOMENT.time(), b"\0"]
FULL += [[Row("a"), None], {"k": 0.5}]


def test_every_type_survives_elements_and_arrow(env):
    rows = [FULL, [None] * len(FULL)]
    there_and_back = env.from_arrow(env.from_elements(rows, TYPE).to_arrow())
    assert [list(row) for row in there_and_back.execute().collect()] == rows


def test_frames(env):
    frame = pl.DataFrame({"k": ["a", "b", "a"], "n": [1, 2, None]})
    totals = env.from_polars(frame).group_by(col("k")).select(col("k"), col("n").sum.alias("n"))
    assert sorted(totals.to_polars().rows()) == [("a", 1), ("b", 2)]
    source = pd.DataFrame({"k": pd.Categorical(["a", None]), "n": [1.0, None]})
    assert env.from_pandas(source, "ROW<k STRING, n INT>").to_polars().rows() == [("a", 1), (None, None)]


def test_many_elements(env):
    table = env.from_elements([(n, str(n)) for n in range(70_000)], ["n", "s"])
    assert [row[0] for row in table.select(col("n")).execute().collect()] == list(range(70_000))


@pytest.mark.parametrize(
    ("value", "sql_type"),
    [
        ("1", "INT"),
        (2**31, "INT"),
        (1.5, "INT"),
        (1, "STRING"),
        (1000, "DECIMAL(3, 1)"),
        ([None], "ARRAY<INT NOT NULL>"),
    ],
)
def test_a_misfit_is_named(env, value, sql_type):
    with pytest.raises(SqlError, match=r"The element \('bad', .* does not fit"):
        env.from_elements([("ok", None), ("bad", value), ("ok", None)], f"ROW<k STRING, v {sql_type}>")
