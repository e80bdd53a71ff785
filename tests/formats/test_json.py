import datetime
import json
import random
import re
from collections import Counter
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from tailrace.common.batch import Batch
from tailrace.common.errors import SqlError
from tailrace.common.formats import PADDING, BadRecord, Block, format_named
from tailrace.common.json_text import documents, tokens
from tailrace.common.json_text.fragments import Fragments
from tailrace.common.plan.node import Field
from tailrace.common.values import from_python, to_rows
from tailrace.jobmanager.binder.type_names import bind_type
from tailrace.jobmanager.sql.parser import parse_type
from tests.support.json_documents import damaged, random_text

IGNORE = {"ignore-parse-errors": "true"}


def codec_of(columns, options=None, name="json"):
    row = bind_type(parse_type(f"ROW<{columns}>"))
    return format_named(name).codec(list(map(Field, row.names, row.children)), options or {}, {}), row.children


def read(text, columns, options=None, name="json", counters=None, block_bytes=1 << 20):
    """The rows of a file, as tuples. In a changelog, each starts with its kind."""
    codec, types = codec_of(columns, options, name)
    decoder = codec.decoder(range(len(types)), Counter() if counters is None else counters)
    left, line, size, rows = text.encode() if isinstance(text, str) else text, 1, block_bytes, []
    while left:
        data = np.frombuffer(left[:size] + b'"' * PADDING, np.uint8).copy()
        batch, used, lines = decoder.decode(Block(data, min(size, len(left)), size >= len(left), line))
        rows += to_rows(batch, types)
        left, line, size = left[used:], line + lines, block_bytes if used else 2 * size
    return [tuple(row) if name == "json" else (str(row.get_row_kind()), *row) for row in rows]


def fault(*args, **kwargs):
    with pytest.raises(BadRecord) as raised:
        read(*args, **kwargs)
    return f"{raised.value.line}: {raised.value.cause} {raised.value.fix}"


def test_decimals_never_pass_through_a_double():
    text = '{"d":12345678901234567.89}\n{"d":1.505}\n{"d":123456789012345678901234567890}'
    expected = ["12345678901234567.89", "1.51", "123456789012345678901234567890.00"]
    assert read(text, "d DECIMAL(38, 2)") == [(Decimal(each),) for each in expected]
    assert read('{"s":1.50}', "s STRING") == [("1.50",)]


def test_integers_may_be_quoted_or_have_a_fraction():
    text = '{"n":"12"}\n{"n":9007199254740993.9}\n{"n":-9223372036854775808}\n{"n":-1.5e1}'
    assert read(text, "n BIGINT") == [(12,), (9007199254740993,), (-(2**63),), (-15,)]


@pytest.mark.parametrize(
    ("column", "value"),
    [
        *[("INT", value) for value in ["true", "2147483648", '""', "[1]", "1e400"]],
        ("DATE", '"01/02/2024"'),
        ("TIMESTAMP(3)", '"2024-03-01_10:00:00"'),
        ("TIMESTAMP_LTZ(3)", '"2024-03-01 10:00:00"'),
        ("DECIMAL(5, 2)", '"cheap"'),
        ("BYTES", "1234"),
        ("ARRAY<INT>", "{}"),
        ("MAP<STRING, INT>", "[]"),
        ("ROW<a INT>", '"text"'),
    ],
)
def test_a_bad_value_is_named_or_counted(column, value):
    text, counters = f'{{"v":null}}\n\n{{"v":{value}}}\n', Counter()
    assert fault(text, f"v {column}").startswith(f"3: The column `v` has {value}, which is not a valid")
    assert read(text, f"v {column}", IGNORE, counters=counters) == [(None,), (None,)]
    assert counters.total() == counters["bad fields read as NULL"] == 1


def test_a_nested_fault_has_its_path_and_line():
    text = '{"items":[{"qty":1},{"qty":2}]}\n{"items":[{"qty":"few"}]}'
    assert fault(text, "items ARRAY<ROW<qty INT>>").startswith('2: The column `items[].qty` has "few"')


@pytest.mark.parametrize(
    "line", ['{"n":1', '{"n":1,}', '{"n":01}', '{"n":1}{"n":2}', '{"x":"\\q"}', '{"x":[1}}', "[{]", "7", '{"x":"\t"}']
)
def test_a_broken_line_is_named_or_skipped(line):
    text, counters = f'{{"n":1}}\n{line}\n{{"n":3}}', Counter()
    assert re.match(rf"2: .*{re.escape(line)}.*ignore-parse-errors", fault(text, "n INT"))
    assert read(text, "n INT", IGNORE, counters=counters) == [(1,), (3,)]
    assert counters["broken records skipped"] == 1


def test_the_last_of_two_equal_keys_wins():
    assert read('{"n":1,"m":{"k":1,"k":2},"\\u006e":2}', "n INT, m MAP<STRING, INT>") == [(2, {"k": 2})]


def test_half_a_surrogate_pair_is_a_question_mark():
    assert read(r'{"s":"\ud800 \udc00 \ud83d\ude00 \ud83d\n"}', "s STRING") == [("? ? 😀 ?\n",)]


def test_an_unread_field_may_hold_any_number():
    assert read(f'{{"x":{"9" * 39},"n":1}}', "n INT") == [(1,)]


def test_bytes_that_are_not_utf8_are_refused():
    assert fault(b'{"s":"a"}\n{"s":"\xe9"}', "s STRING").startswith("2: The byte 0xe9")


def test_a_key_in_another_letter_case_is_not_a_silent_null():
    assert "no field `userId`, but they have `userid`" in fault('{"userid":1}', "userId INT")
    assert "`r.a`, but they have `r.A`" in fault('{"r":{"A":1}}', "r ROW<a INT>")
    assert read('{"A":1}', "a INT, A INT") == [(None, 1)]


def test_maps_need_text_keys():
    with pytest.raises(SqlError, match="key of a map"):
        codec_of("m ARRAY<MAP<INT, INT>>")


@pytest.mark.parametrize("block_bytes", [1, 30, 1000])
def test_blank_lines_and_line_ends_do_not_matter(block_bytes):
    text = '\r\n { "n" : 1 } \r\n\n \t\n[{"n":2}, {"n":3}]\r\n{}\n{"n":4}'
    assert read(text, "n INT", block_bytes=block_bytes) == [(1,), (2,), (3,), (None,), (4,)]


def test_many_columns_in_any_order():
    names = [f"column_number_{index}" for index in range(300)]
    record = dict(random.Random(0).sample([(name, index) for index, name in enumerate(names)], 300))
    assert read(json.dumps(record), ", ".join(f"{name} INT" for name in names)) == [tuple(range(300))]


def test_the_scanner_agrees_with_pythons_parser():
    rng = random.Random(1)
    texts = [damaged(rng, random_text(rng)) for _ in range(3000)]
    texts += ["[" * depth + "]" * depth for depth in (documents.MAX_DEPTH, documents.MAX_DEPTH + 1, 50_000)]
    values = Fragments.of(pl.Series(texts))
    for text, kind, compact in zip(texts, values.kinds, values.texts(), strict=True):
        try:
            document = documents.parse(text, float)
        except ValueError:
            assert kind == tokens.BROKEN, text
            continue
        assert kind != tokens.BROKEN, text
        if isinstance(document, str):
            assert compact == documents.whole_characters(document)
        elif isinstance(document, list) and "{" not in text and "-0" not in text:
            assert compact == documents.dump(document), text


def test_what_is_written_is_read_back():
    columns = 's STRING, d DECIMAL(20, 8), x DOUBLE, ts TIMESTAMP(6), b BYTES, m MAP<STRING, ARRAY<ROW<`"` BOOLEAN>>>'
    rows = [
        ('"\\\n\x00é😀', Decimal(100), 1e-9, datetime.datetime(1, 1, 1), b"\xff", {"\n": [(True,), None, (None,)]}),
        ("", Decimal("-0.0000001"), float("inf"), datetime.datetime(2024, 2, 29, 1, 2, 3, 450), b"", {"k": None}),
        (None,) * 6,
    ]
    for options in ({}, {"timestamp-format.standard": "ISO-8601", "encode.ignore-null-fields": "true"}):
        codec, types = codec_of(columns, options)
        batch = Batch(list(map(from_python, zip(*rows, strict=True), types)), len(rows))
        lines = codec.encoder().encode(batch)
        assert read("".join(lines), columns, options) == [tuple(row) for row in to_rows(batch, types)]
        assert json.loads(lines[0])["s"] == rows[0][0]


@pytest.mark.parametrize(
    ("name", "message", "words"),
    [
        ("debezium-json", '{"op":"u","after":{"n":1}}', "REPLICA IDENTITY"),
        ("debezium-json", '{"payload":{"op":"c","after":{"n":1}}}', "schema-include"),
        ("debezium-json", '{"op":"t"}', '"t"'),
        ("maxwell-json", '{"type":"update","data":{"n":1}}', "`old`"),
        ("canal-json", '{"type":"UPDATE","data":[{"n":1}],"old":[]}', "`old`"),
        ("canal-json", '{"type":"INSERT","data":[7]}', "a row"),
    ],
)
def test_an_incomplete_change_is_named_or_skipped(name, message, words):
    counters = Counter()
    assert re.match(f"2: .*{words}", fault(f"\n{message}", "n INT", name=name))
    assert read(message, "n INT", IGNORE, name, counters) == []
    assert counters["broken records skipped"] == 1
