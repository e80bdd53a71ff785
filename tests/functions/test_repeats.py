import random

import polars as pl

from tailrace.common.functions import _repeats


def run(batches):
    """The results, and how many values the step was given."""
    given = []
    step = _repeats.once_per_value(lambda texts: given.append(len(texts)) or texts.fill_null("none") + "!")
    for batch in batches:
        assert step(pl.Series(batch, dtype=pl.String)).to_list() == [f"{each or 'none'}!" for each in batch]
    return sum(given)


def test_a_value_that_repeats_across_batches_is_computed_once():
    rng, values = random.Random(1), [None, *map(str, range(3000))]
    assert run([rng.choices(values, k=5000) for _ in range(8)]) == len(values)


def test_the_memory_is_bounded_and_starts_again(monkeypatch):
    monkeypatch.setattr(_repeats, "_MOST_VALUES", 1000)
    drifting = [[str(start + number // 10) for number in range(4000)] for start in range(0, 4000, 200)]
    assert 4200 < run(drifting) <= 8000
