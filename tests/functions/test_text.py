"""The text functions against Python's own, on columns short enough for Polars and long enough for the kernels."""

import hashlib
import random
import re
import subprocess
import sys

import pytest

from tailrace.common import datatypes as t
from tailrace.common.errors import DataError, SqlError
from tailrace.common.functions._regex import compiled
from tailrace.common.functions._regex_chain import Chain
from tailrace.common.functions._text_bytes import FEWEST_ROWS
from tests.support.columns import computed


def texts(count, pieces=("a", "a", "b", "Z", "/", "/", "&", "id=", "12", "é", "😀", " "), longest=40):
    rng = random.Random(count)
    rows = ["".join(rng.choices(pieces, k=rng.choice([0, 1, 3, 8, longest]))) for _ in range(count)]
    return [None if rng.random() < 0.05 else row for row in rows]


def piece(separator, index):
    return lambda text: [*text.split(separator)[index : index + 1], None][0] if text else None


def group(regex, number):
    return lambda text: (found := re.search(regex, text, re.ASCII)) and found[number]


MODELS = {
    "SPLIT_INDEX(s, '/', 0)": piece("/", 0),
    "SPLIT_INDEX(s, '/', 3)": piece("/", 3),
    "SPLIT_INDEX(s, 'aa', 1)": piece("aa", 1),
    "SPLIT_INDEX(s, 'é😀', 1)": piece("é😀", 1),
    "REPLACE(s, 'a', '')": lambda text: text.replace("a", ""),
    "REPLACE(s, 'aa', '$0é')": lambda text: text.replace("aa", "$0é"),
    "REPLACE(s, '', '-')": lambda text: text.replace("", "-"),
    "REPLACE(s, LEFT(s, 1), '-')": lambda text: text.replace(text[:1], "-"),
    "CHAR_LENGTH(REPLACE(s, 'aa', 'é'))": lambda text: len(text.replace("aa", "é")),
    "UPPER(s)": str.upper,
    "LOWER(s)": str.lower,
    "REVERSE(s)": lambda text: text[::-1],
    "POSITION('a' IN s)": lambda text: text.find("a") + 1,
    "REGEXP_INSTR(s, '[0-9]')": lambda text: text.find("1") + 1,
    "MD5(s)": lambda text: hashlib.md5(text.encode()).hexdigest(),
    "CASE WHEN s LIKE 'a%' THEN SPLIT_INDEX(s, '/', 1) END": lambda text: piece("/", 1)(text * (text[:1] == "a")),
}
CHAINS = [
    (r"(^|&)id=([^&]*)", 2),
    (r"(&|^)id=([^&]*)", 0),
    (r"(^|&)id=(\d+)(&|$)", 1),
    (r"[/&](id)=(\d*)", 1),
    (r"a(a\d{2,3})/?", 1),
    (r"^a([ab]+)/", 1),
    (r"é([^/]+)/(\w*)$", 2),
    (r"aa(b)", 0),
]
OTHERS = [(r"id=(.*)&", 1), (r"a([ab]*)b", 1), (r"a([^/])", 1), (r"(\d+)a", 1), (r"a(b)?", 1), (r"id=(\d+?)", 1)]
MODELS |= {f"REGEXP_EXTRACT(s, '{regex}', {number})": group(regex, number) for regex, number in CHAINS + OTHERS}
COLUMNS = [
    texts(60),
    texts(FEWEST_ROWS + 1),
    texts(FEWEST_ROWS, "aZ@[`{/"),
    texts(FEWEST_ROWS, "/a", longest=300),
    texts(20) * 200,
    [""] * FEWEST_ROWS,
    [None] * FEWEST_ROWS,
    [],
]


@pytest.mark.parametrize("sql", MODELS)
def test_agrees_with_python(sql):
    for rows in COLUMNS:
        assert computed(sql, s=(t.STRING, rows)) == [None if row is None else MODELS[sql](row) for row in rows]


def test_only_patterns_that_never_backtrack_are_chains():
    assert [(regex, number) for regex, number in CHAINS + OTHERS if Chain.of(compiled(regex).tree, number)] == CHAINS


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("ASCII('é')", 233),
        ("LPAD('😀', 3, 'é')", "éé😀"),
        ("OVERLAY('abc' PLACING '-' FROM 2 FOR 0)", "a-bc"),
        ("REGEXP_INSTR('😀x', 'x')", 2),
        ("REGEXP_REPLACE('😀', '', '-')", "-😀-"),
        ("IS_DIGIT(CAST(NULL AS INT))", False),
        ("PRINTF('%.2f %s', 1.005, DATE '2024-02-29')", "1.01 2024-02-29"),
    ],
)
def test_is_right_where_flink_is_not(sql, expected):
    assert computed(sql) == [expected]


@pytest.mark.parametrize(
    ("sql", "error", "words"),
    [
        ("s LIKE 'a!b' ESCAPE '!'", SqlError, "must be followed by"),
        ("s SIMILAR TO '('", SqlError, "not a valid pattern"),
        (r"REGEXP(s, '\Gx')", SqlError, "not supported"),
        ("SHA2(s, 100)", SqlError, "224, 256"),
        ("SUBSTRING(s TO 2)", SqlError, "Write it as SUBSTRING"),
        ("ENCODE(s, s)", DataError, "no character set 'a!'"),
        ("FROM_BASE64(s)", DataError, "'a!' is not Base64"),
        ("REPEAT(s, 2000000000)", DataError, "longer than"),
    ],
)
def test_mistakes_are_named(sql, error, words):
    with pytest.raises(error, match=words):
        computed(sql, s=(t.STRING, ["a!"]))


def test_a_branch_not_taken_does_not_fail():
    sql = "CASE WHEN s <> '!' THEN FROM_BASE64(s) END"
    assert computed(sql, s=(t.STRING, ["!", "YQ"])) == [None, "a"]


def test_folding_a_constant_does_not_load_numba():
    program = """
import sys
from tests.support.columns import computed
assert computed("LOWER(REPLACE(SPLIT_INDEX(REGEXP_EXTRACT('k=A/BC', 'k=([^&]*)', 1), '/', 1), 'C', ''))") == ["b"]
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
