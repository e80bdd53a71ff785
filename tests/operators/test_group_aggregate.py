import random
from decimal import Decimal

import pytest

from tailrace.common.batch import Batch
from tailrace.common.row import Row, RowKind
from tests.support.simulation import Feed, Simulation, changelog, folded

COLUMNS = "k STRING, n INT, d DECIMAL(10, 2), s STRING"


def random_rows(rng, count):
    def maybe(value):
        return None if rng.random() < 0.15 else value

    return [
        (
            maybe(rng.choice(["a", "b", "a key that is longer than one word"])),
            maybe(rng.randint(-3, 3)),
            maybe(Decimal(rng.randint(-500, 500)).scaleb(-2)),
            maybe(rng.choice(["", "x", "xylophone", "xylophones", "é"])),
        )
        for _ in range(count)
    ]


def with_retractions(rng, rows):
    live, changes = [], []
    for row in rows:
        live.append(row)
        changes.append(Row(*row))
        while live and rng.random() < 0.48:
            changes.append(Row.of_kind(RowKind.DELETE, *live.pop(rng.randrange(len(live)))))
    return changes


def model(rows, results):
    """One row at a time, recomputing the group from all of its rows."""
    groups, changes = {}, []
    for row in rows:
        group = groups.setdefault(row[0], [])
        before = (row[0], *results(group)) if group else None
        retraction = isinstance(row, Row) and row.get_row_kind() is RowKind.DELETE
        (group.remove if retraction else group.append)(tuple(row))
        after = (row[0], *results(group)) if group else None
        if before is None or after is None:
            changes.append(("+I", *after) if after else ("-D", *before))
        elif before != after:
            changes += [("-U", *before), ("+U", *after)]
    return changes


def known(group, column):
    return [row[column] for row in group if row[column] is not None]


@pytest.mark.parametrize("seed", range(4))
def test_extremes_speak_only_when_they_change(seed):
    rows = random_rows(random.Random(seed), 200)

    def results(group):
        return (
            min(known(group, 1), default=None),
            max(known(group, 2), default=None),
            max(known(group, 3), default=None),
        )

    query = "SELECT k, MIN(n), MAX(d), MAX(s) FROM t GROUP BY k"
    assert changelog(query, {"t": Feed(COLUMNS, rows)}, seed=seed, restoring=True) == model(rows, results)


@pytest.mark.parametrize("seed", range(4))
def test_sums_and_distinct_counts_follow_retractions(seed):
    rng = random.Random(seed)
    rows = with_retractions(rng, random_rows(rng, 200))

    def results(group):
        numbers, decimals = known(group, 1), known(group, 2)
        positive = [row for row in group if row[1] is not None and row[1] > 0]
        return sum(numbers) if numbers else None, sum(decimals) if decimals else None, len(set(known(positive, 3)))

    query = "SELECT k, SUM(n), SUM(d), COUNT(DISTINCT s) FILTER (WHERE n > 0) FROM t GROUP BY k"
    assert changelog(query, {"t": Feed(COLUMNS, rows, "retract")}, seed=seed, restoring=True) == model(rows, results)


def test_an_emptied_group_leaves_no_state_and_no_rounding_error():
    rows = [Row(0.1), Row(0.2), *(Row.of_kind(RowKind.DELETE, x) for x in (0.1, 0.2)), Row(1e-20)]
    rows.append(Row.of_kind(RowKind.DELETE, 1e-20))
    simulation = Simulation("SELECT SUM(x) FROM t", {"t": Feed("x DOUBLE", rows, "retract")}, seed=5)
    assert simulation.run()[-2:] == [("+I", 1e-20), ("-D", 1e-20)]
    assert simulation.live_keys() == 0


def test_the_lists_of_one_hot_key_come_in_bounded_batches():
    class Sizes(Simulation):
        def send(self, element):
            self.changes += [element.bytes_held()] if isinstance(element, Batch) else []

    rows = "(n BIGINT) WITH ('connector' = 'datagen', 'number-of-rows' = '4000', 'rows-per-second' = '1000000000')"
    sizes = Sizes("SELECT ARRAY_AGG(n) FROM t", {"t": rows}).run()
    assert sum(sizes) > 100 << 20 and max(sizes) < 64 << 20


@pytest.mark.parametrize("seed", range(3))
def test_mini_batch_reaches_the_same_rows_with_fewer_changes(seed):
    rng = random.Random(seed)
    tables = {"t": Feed(COLUMNS, with_retractions(rng, random_rows(rng, 200)), "retract")}
    query = "SELECT k, COUNT(*), MAX(s), SUM(d), COUNT(DISTINCT n), ARRAY_AGG(n) FROM t GROUP BY k"
    whole = changelog(query, tables, seed=seed)
    collapsed = changelog(query, tables, seed=seed, restoring=True, config={"table.exec.mini-batch.enabled": "true"})
    assert folded(collapsed) == folded(whole) != [] and len(collapsed) < len(whole) / 2
