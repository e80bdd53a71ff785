import datetime
import itertools
import random
from decimal import Decimal

import numpy as np
import pytest

from tailrace.common import datatypes as t
from tailrace.common.row import Row
from tailrace.common.values import from_python, to_python
from tailrace.jobmanager.binder.type_names import bind_type
from tailrace.jobmanager.sql import parse_type
from tailrace.taskmanager.exchange.routing import key_groups
from tailrace.taskmanager.state import KeyedState, Numbers
from tailrace.taskmanager.state.words import decode, encode

MOMENTS = [datetime.datetime(1, 1, 1), datetime.datetime(1970, 1, 1), datetime.datetime(9999, 12, 31, 23, 59, 59)]
ASCENDING = {
    "BOOLEAN": [False, True],
    "TINYINT": [-128, 0, 127],
    "BIGINT": [-(2**63), -(2**63) + 1, -1, 0, 2**63 - 1],
    "FLOAT": [-1.5, 0.0, 0.25],
    "DOUBLE": [float("-inf"), -1e300, -1e-300, 0.0, 2.5, float("inf")],
    "DECIMAL(38, 2)": [Decimal("-" + "9" * 36), Decimal("-0.01"), Decimal(0), Decimal(2**63), Decimal("9" * 36)],
    "STRING": ["", "\0", "a", "a\0", "abcdefg", "abcdefg\0", "abcdefgh", "abcdefghijklmn", "abcdefghijklmno", "é"],
    "BYTES": [b"", b"\x00", b"\x7f" * 20, b"\x80", b"\xff" * 7, b"\xff" * 8],
    "DATE": [moment.date() for moment in MOMENTS],
    "TIME": [datetime.time(0), datetime.time(23, 59, 59)],
    "TIMESTAMP(3)": MOMENTS,
    "TIMESTAMP(9)": MOMENTS,
    "ARRAY<STRING>": [[], [None], [""], ["", ""], ["a"], ["a", None], ["b"]],
    "ARRAY<ARRAY<INT>>": [[], [None], [[]], [[], []], [[1]], [[1, 2], [3]]],
    "MAP<STRING, INT>": [{}, {None: 1}, {"a": None}, {"a": 1}, {"a": 1, "b": 2}],
}


def runs(values, sql_type):
    words, starts = encode([from_python(values, sql_type)], [sql_type], len(values))
    return [tuple(words[start:end].tolist()) for start, end in itertools.pairwise(starts)]


@pytest.mark.parametrize("name", ASCENDING)
def test_runs_sort_as_their_values_and_decode_to_them(name):
    sql_type, values = bind_type(parse_type(name)), [None, *ASCENDING[name]]
    encoded = runs(values, sql_type)
    assert encoded == sorted(set(encoded))
    words, starts = encode([from_python(values, sql_type)] * 2, [sql_type] * 2, len(values))
    assert [to_python(column, sql_type) for column in decode(words, starts[:-1].copy(), [sql_type] * 2)] == [values] * 2


def test_a_null_row_differs_from_a_row_of_nulls():
    sql_type = t.row(["a", "b"], [t.INT, t.STRING])
    words, starts = encode([from_python([None, Row(None, None), Row(1, "x")], sql_type)], [sql_type], 3)
    (column,) = decode(words, starts[:-1].copy(), [sql_type])
    assert [row and list(row) for row in to_python(column, sql_type)] == [None, [None, None], [1, "x"]]


def test_equal_values_are_one_key():
    assert len(set(runs([0.0, -0.0], t.DOUBLE))) == len(set(runs([float("nan"), -float("nan")], t.DOUBLE))) == 1
    assert len(set(runs([{"a": 1, "b": 2}, {"b": 2, "a": 1}], t.map_of(t.STRING, t.INT)))) == 1


def test_key_groups_are_even():
    groups = key_groups(encode([from_python(range(0, 128_000_000, 1000), t.BIGINT)], [t.BIGINT], 128_000), 128)
    assert 850 < np.bincount(groups).min() <= np.bincount(groups).max() < 1150


@pytest.mark.parametrize("seed", range(3))
def test_the_key_index_agrees_with_a_dict_while_keys_come_and_go(seed):
    rng, model = random.Random(seed), {}
    state = KeyedState([t.STRING])
    numbers = state.attach("n", Numbers())
    for _ in range(200):
        keys = ["k" * rng.randrange(20) + str(rng.randrange(30)) for _ in range(rng.randrange(1, 60))]
        slots, new_rows = state.lookup([from_python(keys, t.STRING)], len(keys))
        assert [keys[row] for row in new_rows] == [key for key in dict.fromkeys(keys) if key not in model]
        assert not numbers.values[slots[new_rows]].any()
        assert [model.setdefault(key, slot) for key, slot in zip(keys, slots.tolist(), strict=True)] == slots.tolist()
        numbers.values[slots] = 1
        gone = rng.sample(sorted(model), rng.randrange(len(model)))
        state.release(np.array([model.pop(key) for key in gone], np.int64))
        assert (state.find([from_python(gone, t.STRING)], len(gone)) == -1).all()
        assert state.keys(np.array(list(model.values())))[0].to_list() == list(model)
    assert state.capacity < 300
