from collections import Counter
from random import Random

import pytest

from tailrace.common.row import Row, RowKind
from tests.support.simulation import Feed, Simulation, folded

MODELS = {
    "INTERSECT": lambda left, right: Counter(set(left) & set(right)),
    "INTERSECT ALL": lambda left, right: left & right,
    "EXCEPT": lambda left, right: Counter(set(left) - set(right)),
    "EXCEPT ALL": lambda left, right: left - right,
}


def changes(random, emptied):
    held, rows = [], []
    for _ in range(60):
        if held and random.random() < 0.4:
            rows.append(Row.of_kind(RowKind.DELETE, *held.pop(random.randrange(len(held)))))
        else:
            held.append((random.choice([1, 2, None]), random.choice(["a", None])))
            rows.append(Row(*held[-1]))
    rows += [Row.of_kind(RowKind.DELETE, *row) for row in held if emptied]
    return Feed("k INT, s STRING", rows, "retract"), Counter([] if emptied else held)


@pytest.mark.parametrize("operator", MODELS)
@pytest.mark.parametrize("seed", range(3))
def test_follows_both_inputs_and_keeps_only_rows_that_are_there(operator, seed):
    random = Random(seed)
    (left, left_rows), (right, right_rows) = changes(random, emptied=seed == 0), changes(random, emptied=seed == 0)
    simulation = Simulation(f"TABLE l {operator} TABLE r", {"l": left, "r": right}, seed, restoring=True)
    assert Counter(folded(simulation.run())) == MODELS[operator](left_rows, right_rows)
    assert simulation.live_keys() == len(left_rows | right_rows)


def test_intersect_of_appends_only_appends():
    tables = {"l": Feed("k INT", [(1,), (1,), (2,), (1,)]), "r": Feed("k INT", [(1,), (3,), (1,)])}
    assert Simulation("TABLE l INTERSECT ALL TABLE r", tables).run() == [("+I", 1), ("+I", 1)]
