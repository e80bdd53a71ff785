"""Array and bitmap functions against plain Python."""

import random

import numpy as np
import pytest

from tailrace.common.errors import DataError
from tailrace.common.functions import _roaring
from tests.support.expressions import Expression, value_of


def unique(items):
    return list(dict.fromkeys(items))


def unsigned(items):
    return {item % 2**32 for item in items if item is not None}


MODELS = {
    "ARRAY_CONCAT(a, b)": lambda a, b: a + b,
    "ARRAY_UNION(a, b)": lambda a, b: unique(a + b),
    "ARRAY_EXCEPT(a, b)": lambda a, b: [item for item in unique(a) if item not in b],
    "ARRAY_INTERSECT(a, b)": lambda a, b: [item for item in unique(a) if item in b],
    "ARRAY_SORT(a, CARDINALITY(b) > 1)": lambda a, b: sorted(a, key=lambda x: (x is not None, x), reverse=len(b) < 2),
    "ARRAY_POSITION(a, CARDINALITY(b))": lambda a, b: a.index(len(b)) + 1 if len(b) in a else 0,
    "ARRAY_SLICE(a, CARDINALITY(b) + 1)": lambda a, b: a[len(b) :],
    "BITMAP_XOR(BITMAP_BUILD(a), BITMAP_BUILD(b))": lambda a, b: sorted(unsigned(a) ^ unsigned(b)),
    "BITMAP_AND(BITMAP_BUILD(a), BITMAP_BUILD(b))": lambda a, b: sorted(unsigned(a) & unsigned(b)),
}


@pytest.mark.parametrize("sql", MODELS)
def test_each_row_is_computed_on_its_own(sql):
    generator = random.Random(sql)
    a, b = (
        [generator.choices([None, -1, 0, 1, 2], k=size) if size >= 0 else None for size in sizes]
        for sizes in (generator.choices(range(-1, 6), k=200) for _ in "ab")
    )
    expected = [None if x is None or y is None else MODELS[sql](x, y) for x, y in zip(a, b, strict=True)]
    assert Expression(sql, "a ARRAY<INT>, b ARRAY<INT>")(a, b) == expected


def test_an_index_below_one_does_not_count_from_the_end():
    assert Expression("ARRAY[5, 6][a]", "a BIGINT")([-1, 0, 2, 2**32 + 1]) == [None, None, 6, None]


@pytest.mark.parametrize("groups", [1, 3, 9])
def test_roaring_bytes_hold_lists_bit_sets_and_runs(groups):
    kinds = [np.arange(65_536), np.arange(0, 65_536, 3), np.arange(0, 8192, 2)]
    numbers = np.concatenate([kinds[group % 3] + (group * 7000 << 16) for group in range(groups)])
    assert np.array_equal(_roaring.decode(_roaring.encode(numbers)), numbers)


@pytest.mark.parametrize("digits", ["", "00000000", "3a300000ffffffff", "3b30000001000006000100"])
def test_bytes_that_are_no_bitmap_fail(digits):
    with pytest.raises(DataError, match="bitmap"):
        value_of(f"BITMAP_FROM_BYTES(X'{digits}')")
