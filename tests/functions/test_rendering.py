"""Plans and run-time errors show expressions as SQL that means the same."""

import pytest

from tailrace.common import datatypes as t
from tailrace.common.plan.node import Field
from tailrace.common.rendering import render
from tailrace.jobmanager.binder.catalog import Catalog
from tailrace.jobmanager.binder.scope import Binder
from tailrace.jobmanager.sql import parse_expression


@pytest.mark.parametrize(
    "sql",
    [
        "TIMESTAMP '9999-12-31 23:59:59.999'",
        "TIMESTAMP '1969-12-31 23:59:59.000000001'",
        "TIMESTAMP '2024-01-01 00:00:00'",
        "DATE '0001-01-01'",
        "TIME '13:45:00.5'",
        "X'0aff'",
        "ts - INTERVAL '1234.567' SECOND",
        "EXTRACT(DOY FROM ts)",
        "FLOOR(ts TO HOUR)",
        "s LIKE 'it''s!%' ESCAPE '!'",
        "s SIMILAR TO 'a+'",
    ],
)
def test_reads_as_it_was_written(sql):
    scope = Binder(Catalog(), {}).scope_of_fields([Field("ts", t.timestamp()), Field("s", t.STRING)])
    assert render(scope.bind(parse_expression(sql)), ["ts", "s"]) == sql
