import asyncio
import datetime
import threading
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

import pandas as pd
import polars as pl
import pytest

from tailrace.common import Row
from tailrace.common.errors import DataError, SqlError
from tailrace.table.udf import ScalarFunction, udf, udtf
from tests.support.simulation import Feed, Simulation, changelog

ROWS = [(4, "a b"), (0, ""), (None, None), (2, "c")]


def rows(query, seed=5, **options):
    return [change[1:] for change in changelog(query, {"t": Feed("n INT, s STRING", ROWS)}, seed=seed, **options)]


def values(expression, **options):
    return [value for (value,) in rows(f"SELECT {expression} FROM t", **options)]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT CASE WHEN n <> 0 THEN share(n) ELSE -1 END FROM t", [2, -1, -1, 4]),
        ("SELECT share(n) FROM t WHERE n > 0", [2, 4]),
        ("SELECT n FROM t WHERE n > 0 AND share(n) > 2", [2]),
        ("SELECT n FROM (SELECT * FROM t WHERE n > 0) WHERE share(n) > 2", [2]),
        ("SELECT a.n FROM (SELECT * FROM t WHERE n > 0) a JOIN t b ON share(a.n) = b.n AND b.n > 2", [2]),
        ("SELECT share(0) FROM t WHERE n > 100", []),
        ("SELECT COALESCE(n + 1, share(1)) FROM t", [5, 1, 8, 3]),
    ],
)
def test_only_the_rows_that_reach_a_function_are_passed_to_it(register, query, expected):
    register(share=udf(lambda n: 8 // n, result_type="INT"))
    assert rows(query) == [(value,) for value in expected]


@pytest.mark.parametrize(
    ("sql_type", "value"),
    [
        ("BOOLEAN", True),
        ("BYTES", b"\0"),
        ("DECIMAL(5, 2)", Decimal("1.50")),
        ("DATE", datetime.date(2024, 2, 29)),
        ("TIMESTAMP(3)", datetime.datetime(2024, 1, 2, 3, 4, 5, 6000)),
        ("TIMESTAMP(9)", datetime.datetime(2024, 1, 2, 3, 4, 5, 6)),
        ("TIMESTAMP_LTZ(3)", datetime.datetime(2024, 1, 2, tzinfo=datetime.UTC)),
        ("ARRAY<INT>", [1, None]),
        ("MAP<STRING, ARRAY<INT>>", {"a": [1]}),
        ("ROW<a INT, b ARRAY<ROW<c STRING>>>", Row(a=1, b=[Row(c="x"), None])),
    ],
)
@pytest.mark.parametrize("func_type", ["general", "pandas", "polars"])
def test_values_come_back_as_they_went(register, sql_type, value, func_type):
    register(
        make=udf(lambda n: value if n else None, result_type=sql_type),
        same=udf(lambda given: given, result_type=sql_type, func_type=func_type),
    )
    assert values("make(n)") == [value, None, None, value]
    assert rows("SELECT same(make(n)) FROM t WHERE n > 0") == [(value,)] * 2


def test_whole_columns(register):
    register(
        twice=udf(lambda n: n * 2, result_type="BIGINT", func_type="pandas"),
        both=udf(
            lambda n, s: pd.concat([s.str.upper(), n], axis=1), result_type="ROW<s STRING, n INT>", func_type="pandas"
        ),
        size=udf(lambda s: s.str.len_chars(), result_type="INT", func_type="polars"),
        lazy=udf(lambda n: pl.lit(n) + 1, result_type="INT", func_type="polars"),
    )
    assert values("twice(n)") == [8, 0, None, 4]
    assert list(map(tuple, values("`both`(n, s)"))) == [("A B", 4), ("", 0), (None, None), ("C", 2)]
    assert values("size(s) + lazy(n)") == [8, 1, None, 4]


@pytest.mark.parametrize(
    ("function", "result_type", "func_type", "message"),
    [
        (lambda n: "x", "INT", "general", "'x' is of type str"),
        (lambda n: 1.5, "INT", "general", "1.5 is of type float"),
        (lambda n: 2**40, "INT", "general", "outside the range"),
        (lambda n: Row(Decimal(1000)), "ROW<a DECIMAL(3, 1)>", "general", "too large"),
        (lambda n: None, "INT NOT NULL", "general", "gave None"),
        (lambda n: (1, 2), "ROW<a INT>", "general", "2 fields"),
        (lambda n: next(iter(())), "INT", "general", "StopIteration"),
        (lambda n: n / 8, "INT", "pandas", "0.5 is of type float"),
        (lambda n: n.sum(), "INT", "pandas", "must return a Series"),
        (lambda n: n.cast(pl.Int64) * 2**40, "INT", "polars", "outside the range"),
    ],
)
def test_a_result_that_does_not_fit_is_an_error(register, function, result_type, func_type, message):
    register(f=udf(function, result_type=result_type, func_type=func_type))
    with pytest.raises(DataError, match=message):
        values("f(n)")


def test_an_exception_shows_the_function_the_record_and_the_users_frames(register):
    def share(n, s):
        return 8 // n

    register(f=udf(share, result_type="INT"))
    with pytest.raises(DataError) as raised:
        values("f(n, s)")
    assert "`share` failed on the record (0, '')" in str(raised.value)
    assert "return 8 // n" in str(raised.value)
    assert str(raised.value).count("File ") == 1


def test_a_function_that_cannot_be_pickled_is_named():
    lock = threading.Lock()
    with pytest.raises(SqlError, match=r"`guarded` cannot be sent.*`lock`"):
        udf(lambda: lock.locked(), result_type="BOOLEAN", name="guarded")()


def test_job_parameters_and_asynchronous_functions(register):
    class Greeting(ScalarFunction):
        def open(self, function_context):
            self.words = [function_context.get_job_parameter(key, "?") for key in "abc"]

        def eval(self) -> str:
            return "|".join(self.words)

    async def slowly(n) -> int | None:
        await asyncio.sleep((n or 0) / 1000)
        return n

    register(greeting=udf(Greeting()), slowly=udf(slowly))
    assert (
        values("greeting()", config={"pipeline.global-job-parameters": "a:http://x, b:'1,2'"}) == ["http://x|1,2|?"] * 4
    )
    assert values("slowly(n)") == [4, 0, None, 2]


def test_a_function_is_closed_and_its_metrics_are_counted(register):
    class Counted(ScalarFunction):
        def open(self, function_context):
            self.metrics = function_context.get_metric_group()

        def eval(self, n) -> int | None:
            self.metrics.counter("calls").inc()
            return n

        def close(self):
            self.metrics.counter("closes").inc()

    register(f=udf(Counted()))
    simulation = Simulation("SELECT f(n), f(n) + 1 FROM t", {"t": Feed("n INT, s STRING", ROWS)})
    simulation.run()
    assert sorted(simulation.counters().values()) == [1, 4]


def test_table_functions(register):
    class Word(NamedTuple):
        place: int
        word: str

    def words(s) -> Iterator[Word]:
        yield from map(Word._make, enumerate((s or "").split()))

    register(words=udtf(words), upto=udtf(lambda n: range(n or 0), result_types="INT"))
    assert rows("SELECT n, word FROM t, LATERAL TABLE(words(s))") == [(4, "a"), (4, "b"), (2, "c")]
    padded = [(4, "b"), (0, None), (None, None), (2, None)]
    assert rows("SELECT n, w FROM t LEFT JOIN LATERAL TABLE(words(s)) AS x(p, w) ON p > 0") == padded
    assert rows("SELECT * FROM TABLE(upto(2))") == [(0,), (1,)]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT many(n) FROM t", "table function `<lambda>` cannot be used in SELECT"),
        ("SELECT * FROM t, LATERAL TABLE(single(n))", "scalar function `<lambda>` cannot be used in FROM"),
        ("SELECT single(s) FROM t", r"cannot take \(STRING\)"),
        ("SELECT single(DISTINCT n) FROM t", "only plain arguments"),
        ("SELECT singel(n) FROM t", "single"),
    ],
)
def test_misuse_is_refused_while_planning(register, query, message):
    register(single=udf(lambda n: n, ["BIGINT"], "BIGINT"), many=udtf(lambda n: [n], result_types="INT"))
    with pytest.raises(SqlError, match=message):
        rows(query)
