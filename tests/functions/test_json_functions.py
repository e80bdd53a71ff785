import random

import polars as pl
import pytest

from tailrace.common.errors import SqlError
from tailrace.common.json_text.paths import parse_path
from tailrace.common.json_text.search import SCALAR, search
from tests.support.json_documents import damaged, random_text
from tests.support.simulation import Feed, changelog, evaluate


@pytest.mark.parametrize("path", ["$", "$.a", "lax $.a.b", "$[0]", "lax $.b[-1]", "$[1]['a']"])
def test_kernels_and_python_find_the_same(path):
    rng = random.Random(2)
    texts = pl.Series([None, *(damaged(rng, random_text(rng)) for _ in range(799))])
    few_at_a_time = [
        each for start in range(0, 800, 10) for each in search(texts[start : start + 10], parse_path(path))
    ]
    assert search(texts, parse_path(path)).to_list() == few_at_a_time
    assert any(each["f0"] == SCALAR for each in few_at_a_time)


@pytest.mark.parametrize(
    ("test", "expected"),
    [("@.k", "[1,2]"), ("!@.k", "[3]"), ("@.k contains 5", "[1]"), ("@.k size 1", "[1]"), ("@.k empty false", "[1]")],
)
def test_filters(test, expected):
    document = '[{"n":1,"k":[5]},{"n":2,"k":null},{"n":3}]'
    assert evaluate(f"JSON_QUERY('{document}', '$[?({test})].n')") == expected


def test_a_value_that_does_not_convert_is_an_error():
    assert (
        evaluate("""JSON_VALUE('{"a":"x"}', 'lax $.a' RETURNING BIGINT DEFAULT 1 ON EMPTY DEFAULT 2 ON ERROR)""") == 2
    )


def test_rows_that_do_not_reach_a_call_cannot_fail_it():
    built = "JSON_OBJECT(s VALUE JSON(s), 'k' VALUE JSON_VALUE(s, '$' ERROR ON ERROR))"
    query = f"SELECT CASE WHEN s IS JSON THEN {built} END FROM t"
    assert changelog(query, {"t": Feed("s STRING", [("7",), ("{",), (None,)])}, seed=0) == [
        ("+I", '{"7":7,"k":"7"}'),
        ("+I", None),
        ("+I", None),
    ]


def test_quoting_gives_valid_json():
    assert evaluate("JSON_QUOTE('😀\x01')") == r'"\ud83d\ude00\u0001"'


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("JSON_VALUE('1', '$.a b')", "cannot be read from ' b' on"),
        ("JSON_VALUE('1', '$[?(@.a =~ /(/)]')", "pattern"),
        (f"JSON_VALUE('1', '$[?{'(' * 5000}')", "cannot be read"),
        ("JSON_VALUE('1', CAST(NULL AS STRING))", "constant"),
        ("JSON_VALUE('1')", "a text and a path"),
        ("JSON_VALUE('1', '$' EMPTY ARRAY ON ERROR)", "clause"),
        ("JSON_VALUE('1', '$' NULL ON ERROR NULL ON ERROR)", "clause"),
        ("JSON_EXISTS('1', '$' TRUE ON EMPTY)", "clause"),
        ("JSON_QUERY('1', '$' RETURNING INT)", "cannot return INT"),
        ("JSON_OBJECT('a', 1)", "pairs"),
        ("JSON_STRING(MAP[1, 2])", "cannot take"),
    ],
    ids=lambda value: value[:40],
)
def test_refusals(call, words):
    with pytest.raises(SqlError, match=words):
        evaluate(call)
