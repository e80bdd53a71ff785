"""Casts to and from text, and between times."""

import datetime
import math
from decimal import Decimal

import pytest

from tailrace.common.errors import DataError
from tests.support.expressions import Expression, value_of

BERLIN = {"table.local-time-zone": "Europe/Berlin"}


def test_doubles_are_written_as_in_java():
    texts = ["1.0E7", "9999999.0", "1.0E21", "-1.2345E15", "0.001", "9.9E-4", "1.5E-10", "-Infinity", "NaN", "4.9E-324"]
    assert Expression("CAST(a AS STRING)", "a DOUBLE")([*map(float, texts), None]) == [*texts, None]


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("INT", {" 5 ": 5, "-5.9": -5, "+5": 5, "1e1": None, "2147483648": None, "": None, "-": None, "5 5": None}),
        ("DOUBLE", {" 1e3 ": 1000, "-Infinity": -math.inf, "inf": None, "nan": None, "42d": None, "1e999": math.inf}),
        ("DECIMAL(4, 2)", {"0.125": Decimal("0.13"), "1.25e-1": Decimal("0.13"), "0.124" + "9" * 60: Decimal("0.12")}),
        ("DECIMAL(4, 2)", {"99.995": None, "1e999999999": None, "1e-999999999": 0, "1e": None, "NaN": None}),
        ("DATE", {"2024-2-9": datetime.date(2024, 2, 9), "2023-02-30": None, "01/02/2024": None}),
        ("TIMESTAMP(0)", {"2024-01-01 23:59:60": None, "2024-01-01": datetime.datetime(2024, 1, 1)}),
    ],
)
def test_text_is_read_alike_alone_and_in_a_batch(target, expected):
    expression = Expression(f"TRY_CAST(a AS {target})", "a STRING")
    assert expression(list(expected)) == list(expected.values())
    assert [expression([text])[0] for text in expected] == list(expected.values())


@pytest.mark.parametrize("text", ["0001-01-01 00:00:00.000000001", "9999-12-31 23:59:59.999999999"])
def test_nanoseconds_reach_every_year(text):
    assert Expression("CAST(CAST(a AS TIMESTAMP(9)) AS STRING)", "a STRING")([text]) == [text]


def test_a_skipped_time_moves_forward_and_a_repeated_one_is_the_earlier():
    local = ["2024-03-31 02:30:00", "2024-10-27 02:30:00", "2150-07-01 12:00:00"]
    instants = Expression("CAST(a AS TIMESTAMP_LTZ(6))", "a STRING", BERLIN)(local)
    assert [moment.hour for moment in instants] == [1, 0, 10]
    shown = Expression("CAST(a AS STRING)", "a TIMESTAMP_LTZ(0)", BERLIN)(instants)
    assert shown == ["2024-03-31 03:30:00", *local[1:]]


@pytest.mark.parametrize(
    "sql",
    [
        "CASE WHEN a <> 'x' THEN CAST(a AS INT) + CAST(a AS INT) = 2 ELSE TRUE END",
        "a = 'x' OR CAST(a AS INT) = 1",
        "COALESCE(NULLIF(a = 'x', FALSE), CAST(ARRAY[a] AS ARRAY<INT>)[1] = 1)",
        "IF(a IS NULL, CAST('x' AS BOOLEAN), TRUE)",
    ],
)
def test_a_branch_that_is_not_taken_cannot_fail(sql):
    assert Expression(sql, "a STRING")(["1", "x"]) == [True, True]


@pytest.mark.parametrize("sql", ["CAST('{x}' AS INT)", "CAST(ARRAY[ROW('{x}')] AS ARRAY<ROW<n INT>>)"])
def test_a_failed_cast_names_the_value(sql):
    with pytest.raises(DataError, match=r"CAST\(.*'\{x\}' is not a valid INT"):
        value_of(sql)


@pytest.mark.parametrize("sql", ["{}", "CAST({} AS STRING)", "CAST(CAST({} AS DATE) AS STRING)"])
def test_a_year_that_cannot_be_shown_is_an_error_and_no_panic(sql):
    with pytest.raises(DataError, match="to 9999"):
        value_of(sql.format("TIMESTAMP '2024-01-01 00:00:00' + INTERVAL '99999999' DAY"))
