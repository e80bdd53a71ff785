"""Python aggregates give what the built-in ones do, however rows are cut into batches and state is restored."""

import datetime
import random

import pytest

from tailrace.common import Row, RowKind
from tailrace.table.data_view import ListView, MapView
from tailrace.table.udf import AggregateFunction, udaf
from tests.support.simulation import Feed, changelog, folded


class Bare(AggregateFunction):
    """A sum that can neither retract nor merge."""

    def create_accumulator(self):
        return Row(MapView())

    def accumulate(self, accumulator, value):
        accumulator[0][value] = (accumulator[0][value] or 0) + 1

    def get_value(self, accumulator) -> int:
        return sum(value * count for value, count in accumulator[0].items())


class Full(Bare):
    def retract(self, accumulator, value):
        accumulator[0][value] -= 1

    def merge(self, accumulator, accumulators):
        for other in accumulators:
            for value, count in other[0].items():
                accumulator[0].put(value, accumulator[0].get(value, 0) + count)


SUMS = {
    "bare": udaf(Bare()),
    "full": udaf(Full()),
    "pandas": udaf(lambda values: values.sum(), result_type="BIGINT", func_type="pandas"),
    "polars": udaf(lambda values: values.sum(), result_type="BIGINT", func_type="polars"),
}
QUERIES = {
    "groups": "SELECT k, {0}(v), COUNT(*) FROM changes GROUP BY k",
    "distinct": "SELECT k, {0}(DISTINCT v) FROM changes GROUP BY k HAVING {0}(v) > 3",
    "outer join": "SELECT t.k, {0}(t.v), SUM(c.v) FROM t LEFT JOIN changes c ON t.v = c.v AND t.k = c.k GROUP BY t.k",
    "tumble": "SELECT k, {0}(v) FROM t GROUP BY k, TUMBLE(ts, INTERVAL '5' SECOND)",
    "hop": "SELECT k, {0}(v) FROM t GROUP BY k, HOP(ts, INTERVAL '3' SECOND, INTERVAL '9' SECOND)",
    "session": "SELECT k, {0}(v) FROM t GROUP BY k, SESSION(ts, INTERVAL '3' SECOND)",
    "over": "SELECT k, {0}(v) OVER (PARTITION BY k ORDER BY ts ROWS BETWEEN 2 PRECEDING AND CURRENT ROW) FROM t",
}


def tables():
    chance, start, held, changes = random.Random(1), datetime.datetime(2024, 1, 1), [], []
    for _ in range(40):
        if held and chance.random() < 0.4:
            changes.append(Row.of_kind(RowKind.DELETE, *held.pop(chance.randrange(len(held)))))
        else:
            held.append((chance.randrange(3), chance.randrange(5)))
            changes.append(Row(*held[-1]))
    seconds = sorted(range(30), key=lambda second: second + 4 * chance.random())
    timed = [(chance.randrange(3), chance.randrange(5), start + datetime.timedelta(seconds=each)) for each in seconds]
    return {
        "changes": Feed("k INT, v BIGINT", changes, "retract"),
        "t": Feed("k INT, v BIGINT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND", timed),
    }


@pytest.mark.parametrize("query", QUERIES)
@pytest.mark.parametrize("kind", SUMS)
def test_agrees_with_sum(register, kind, query):
    register(total=SUMS[kind])
    expected = changelog(QUERIES[query].format("SUM"), tables(), seed=0)
    changes = changelog(QUERIES[query].format("total"), tables(), seed=len(kind), restoring=True)
    assert folded(changes) == folded(expected) != []
    assert query != "groups" or changes == expected


def test_batch_mode_gives_the_final_results(register):
    register(total=SUMS["pandas"])
    query, config = "SELECT k, {}(v) FROM t GROUP BY k", {"execution.runtime-mode": "batch"}
    results = [folded(changelog(query.format(name), tables(), seed=0, config=config)) for name in ("total", "SUM")]
    assert results[0] == results[1]


def test_a_result_is_not_changed_by_later_rows_and_a_group_may_empty(register):
    class Seen(AggregateFunction):
        def create_accumulator(self):
            return ListView()

        def accumulate(self, accumulator, value):
            accumulator.add(value)

        def get_value(self, accumulator):
            assert accumulator.get()
            return accumulator.get()

        def get_result_type(self):
            return "ARRAY<INT>"

    register(seen=udaf(Seen()))
    feed = Feed("v INT", [Row(1), Row(None), *(Row.of_kind(RowKind.DELETE, each) for each in (1, None))], "retract")
    changes = changelog("SELECT seen(v) FROM t", {"t": feed}, seed=5)
    assert [change for change in changes if change[0] != "-U"] == [
        ("+I", [1]),
        ("+U", [1, None]),
        ("+U", [None]),
        ("-D", [None]),
    ]
