import random
from collections import Counter

import numpy as np
import polars as pl
import pytest

from tailrace.client.result_view import ResultView
from tailrace.common import datatypes as t
from tailrace.common.batch import Batch
from tailrace.common.plan.node import Field
from tailrace.common.row import RowKind


@pytest.mark.parametrize("most_rows", [3, 1000])
def test_it_shows_only_rows_that_are_in_the_result_and_all_if_they_fit(most_rows):
    chance, present = random.Random(1), []
    view = ResultView([Field("n", t.BIGINT)], {}, most_rows, updates=True)
    for _ in range(30):
        values, kinds = [], []
        for _ in range(chance.randrange(10)):
            if present and chance.random() < 0.4:
                values.append(present.pop(chance.randrange(len(present))))
                kinds.append(RowKind.DELETE.value)
            else:
                present.append(chance.randrange(15))
                values.append(present[-1])
                kinds.append(RowKind.INSERT.value)
        view.add(Batch([pl.Series(values, dtype=pl.Int64)], len(values), np.array(kinds, np.int8)))
        shown = list(map(int, view.texts().to_series()))
        assert view.count == len(present)
        assert len(shown) <= most_rows
        assert shown == sorted(present) if most_rows == 1000 else Counter(shown) <= Counter(present)
