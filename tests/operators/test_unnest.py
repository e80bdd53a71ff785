from random import Random

import pytest

from tailrace.common.row import Row, RowKind
from tailrace.taskmanager.operators import unnest
from tests.support.simulation import Feed, Simulation


@pytest.mark.parametrize("join", ["JOIN", "LEFT JOIN"])
@pytest.mark.parametrize("collection", ["ARRAY<INT>", "MULTISET<INT>"])
@pytest.mark.parametrize("seed", range(2))
def test_gives_the_models_changelog_in_bounded_batches(join, collection, seed, monkeypatch):
    monkeypatch.setattr(unnest, "BATCH_ROWS", 5)
    random, rows, expected = Random(seed), [], []
    for _ in range(40):
        kind, least = random.choice(list(RowKind)), random.randrange(4)
        copies = {value: random.choice([1, 1, 6]) for value in random.sample([None, 0, 1, 2], random.randrange(4))}
        values = [value for value, count in copies.items() for _ in range(count)]
        given = values if collection.startswith("ARRAY") else copies
        rows.append(Row.of_kind(kind, least, given or random.choice([given, None])))
        kept = [(value, place) for place, value in enumerate(values, 1) if value is not None and value >= least]
        expected += [(str(kind), least, *each) for each in kept or [(None, None)] * (join == "LEFT JOIN")]

    query = f"SELECT low, x, place FROM t {join} UNNEST(many) WITH ORDINALITY AS u (x, place) ON x >= low"
    simulation = Simulation(query, {"t": Feed(f"low INT, many {collection}", rows, "retract")}, seed)
    sizes, unnesting = (
        [],
        next(task for task in simulation.dataflow.operators.values() if isinstance(task.operator, unnest.UnnestRows)),
    )
    emit = unnesting.emit
    unnesting.emit = lambda element: (sizes.append(getattr(element, "size", 0)), emit(element))
    assert simulation.run() == expected
    assert 0 < max(sizes) <= 5
