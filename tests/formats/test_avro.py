"""Avro, with fastavro as the judge of what the bytes should be."""

import datetime
import io
import random
from collections import Counter
from decimal import Decimal

import fastavro
import polars as pl
import pytest

from tailrace.common.batch import Batch
from tailrace.common.errors import DataError, SqlError
from tailrace.common.formats import BadRecord
from tailrace.common.formats.avro import Avro, container
from tailrace.common.formats.avro.compression import CODECS
from tailrace.common.formats.avro.schema import schema_of
from tailrace.common.plan.node import Field
from tailrace.common.values import from_python, to_rows
from tailrace.jobmanager.binder.type_names import bind_type
from tailrace.jobmanager.sql import parse_type

MOMENT = datetime.datetime(1969, 12, 31, 23, 59, 58, 123_000)
SAMPLES = {
    "BOOLEAN": [True, False],
    "TINYINT": [-128, 127],
    "INT NOT NULL": [0, -1, 64, 2**31 - 1],
    "BIGINT": [-(2**63), 2**63 - 1, 300],
    "FLOAT": [-1.5, float("inf")],
    "DOUBLE": [0.1, -1e300],
    "STRING": ["", "größer", "long " * 40],
    "BYTES": [b"", b"\xff\0"],
    "DECIMAL(38, 2)": [Decimal(each) for each in ("0.00", "1.27", "1.28", "-0.01", "-1.29", "9" * 36 + ".99")],
    "DATE": [MOMENT.date()],
    "TIME(3)": [MOMENT.time()],
    "TIMESTAMP(3)": [MOMENT],
    "TIMESTAMP_LTZ(6)": [MOMENT.replace(microsecond=123_456, tzinfo=datetime.UTC)],
    "ARRAY<ARRAY<STRING>>": [[], [None, [], ["a", None] * 70]],
    "MAP<STRING, INT NOT NULL>": [{}, {"a": 1, "b": 2}],
}


def fields_of(columns):
    row = bind_type(parse_type(f"ROW<{columns}>"))
    return list(map(Field, row.names, row.children))


def batch_of(rows, fields):
    return Batch([from_python([row[at] for row in rows], each.type) for at, each in enumerate(fields)], len(rows))


def rows_in(batch, fields):
    return [list(row) for row in to_rows(batch, [field.type for field in fields])]


def message(schema, record):
    fastavro.schemaless_writer(content := io.BytesIO(), schema, record)
    return content.getvalue()


def decode(fields, messages):
    decoder = Avro(fields, {}, {}).message_decoder(range(len(fields)), Counter())
    batch, origins = decoder.decode_messages(pl.Series(messages, dtype=pl.Binary))
    return rows_in(batch, fields), origins.tolist()


def file_of(types, records, **options):
    schema = {"type": "record", "name": "r", "fields": [{"name": name, "type": each} for name, each in types.items()]}
    fastavro.writer(content := io.BytesIO(), schema, records, **options)
    return content.getvalue()


def read(content, columns, position=None, small=False):
    fields = fields_of(columns)
    return Avro(fields, {}, {}).read_file(io.BytesIO(content), range(len(fields)), position, small)


def read_rows(content, columns, position=None):
    return [row for batch, _ in read(content, columns, position) for row in rows_in(batch, fields_of(columns))]


def test_messages_of_every_type_have_the_bytes_that_fastavro_gives_them():
    fields = fields_of(", ".join(f"c{index} {each}" for index, each in enumerate(SAMPLES)))
    choices = [values + [None] * (not each.endswith("NULL")) for each, values in SAMPLES.items()]
    rows = [list(map(random.Random(seed).choice, choices)) for seed in range(200)]
    schema = fastavro.parse_schema(schema_of(fields, legacy_timestamps=False))
    expected = [message(schema, {f"c{index}": value for index, value in enumerate(row)}) for row in rows]
    assert Avro(fields, {}, {}).message_encoder().encode(batch_of(rows, fields).slice(3, 200)).to_list() == expected[3:]
    assert decode(fields, [None, *expected]) == (rows, list(range(1, 201)))
    assert decode(fields, [None]) == ([], [])


def test_rows_within_rows():
    fields = fields_of("a ROW<b INT NOT NULL, c ARRAY<ROW<d STRING>>>")
    records = [{"a": None}, {"a": {"b": 1, "c": [{"d": "x"}, None]}}]
    messages = [message(schema_of(fields, True), record) for record in records]
    rows, _ = decode(fields, messages)
    assert [row[0] and row[0].as_dict(True) for row in rows] == [record["a"] for record in records]
    assert Avro(fields, {}, {}).message_encoder().encode(batch_of(rows, fields)).to_list() == messages


def test_arrays_in_several_blocks_with_sizes():
    assert decode(fields_of("a ARRAY<INT NOT NULL> NOT NULL"), [b"\x03\x04\x02\x04\x02\x06\0"])[0] == [[[1, 2, 3]]]


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [
        ("INT", b"\x02\x02", b"\x02"),
        ("INT", b"\x02\x02", b"\x02\x02\x02"),
        ("INT", b"\x02\x02", b"\x04\x02"),
        ("BIGINT NOT NULL", b"\x02", b"\xff" * 11),
        ("TINYINT NOT NULL", b"\x02", b"\x80\x02"),
        ("BOOLEAN NOT NULL", b"\x01", b"\x02"),
        ("STRING NOT NULL", b"\x02a", b"\x02\xff"),
        ("STRING NOT NULL", b"\x02a", b"\x01"),
        ("STRING NOT NULL", b"\x02a", b"\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x01"),
        ("DECIMAL(2, 0) NOT NULL", b"\x02\x63", b"\x02\x64"),
        ("DECIMAL(38, 0) NOT NULL", b"\x22" + bytes(17), b"\x22\x01" + bytes(16)),
        ("DECIMAL(38, 0) NOT NULL", b"\x02\x00", b"\x20\x7f" + bytes(15)),
        ("TIME NOT NULL", b"\x02", b"\x01"),
        ("ARRAY<INT NOT NULL> NOT NULL", b"\0", b"\xfe\xff\xff\xff\x0f\0"),
    ],
)
def test_a_bad_message_is_found_among_good_ones(column, good, bad):
    with pytest.raises(BadRecord) as refusal:
        decode(fields_of(f"a {column}"), [good, None, good, bad, good])
    assert refusal.value.line == 3


@pytest.mark.parametrize("codec", CODECS)
def test_files_are_read_back_from_any_block(codec, monkeypatch):
    monkeypatch.setattr(container, "_BLOCK_BYTES", 100)
    fields, rows, content = fields_of("n INT, s STRING"), [[n, str(n)] for n in range(100)], bytearray()
    encoder = Avro(fields, {"codec": codec}, {}).file_encoder()
    file, records = encoder.begin(content.extend), encoder.convert(batch_of(rows, fields))
    file.add(records[:3])
    file.add(records[3:])
    file.finish()
    assert [list(each.values()) for each in fastavro.reader(io.BytesIO(content))] == rows
    first, position = next(read(content, "n INT", small=True))
    assert 0 < first.size < 100
    assert read_rows(content, "n INT, s STRING", position) == rows[first.size :]
    assert read_rows(file_of({"n": "int"}, [{"n": 7}], codec=codec), "n INT") == [[7]]


def test_a_file_is_read_by_its_own_schema():
    types = {
        "unread": {"type": "map", "values": {"type": "fixed", "name": "a.pair", "size": 2}},
        "pair": ["a.pair", "null"],
        "suit": {"type": "enum", "name": "suit", "symbols": ["CLUBS", "HEARTS"]},
        "number": ["int", "null", "double"],
        "price": {"type": "fixed", "name": "money", "size": 5, "logicalType": "decimal", "precision": 9, "scale": 3},
        "ts": {"type": "long", "logicalType": "timestamp-micros"},
    }
    shared = {"unread": {"k": b"xy"}, "suit": "HEARTS", "price": Decimal("-1.005"), "ts": -1_876_001}
    records = [shared | {"pair": b"ab", "number": 1}, shared | {"pair": None, "number": 2.5}]
    columns = "ts TIMESTAMP(3), price DECIMAL(5, 2), suit STRING, absent INT, number DOUBLE, pair BYTES"
    same = [MOMENT, Decimal("-1.01"), "HEARTS", None]
    assert read_rows(file_of(types, records), columns) == [[*same, 1.0, b"ab"], [*same, 2.5, None]]


@pytest.mark.parametrize(
    ("damage", "columns", "error"),
    [
        (lambda content: content, "N INT", "has no field `N`, but `n`"),
        (lambda content: content, "m INT NOT NULL", "has no field `m`"),
        (lambda content: content, "n STRING", "`n` is STRING, and cannot hold Avro's int"),
        (lambda content: b"n\n7\n", "n INT", "not an Avro container file"),
        (lambda content: content[:-5], "n INT", "cut short"),
        (lambda content: content[:-1] + bytes([content[-1] ^ 1]), "n INT", "marker does not follow"),
        (lambda content: content + b"\x02\xfe\xff\xff\xff\x0f", "n INT", "more than 128 MB"),
        (lambda content: content.replace(b'"int"', b'"r"  '), "n INT", "refers to itself"),
        (lambda content: content.replace(b'"int"', b'"tin"'), "n INT", "not valid, at 'tin'"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(damage, columns, error):
    with pytest.raises(DataError, match=error):
        read_rows(damage(file_of({"n": "int"}, [{"n": 7}])), columns)


def test_types_and_values_that_avro_cannot_hold():
    with pytest.raises(SqlError, match="keys of its maps are text"):
        Avro(fields_of("m MAP<INT, INT>"), {}, {})
    fields = fields_of("a ARRAY<INT NOT NULL>")
    with pytest.raises(DataError, match="`a` holds a NULL"):
        Avro(fields, {}, {}).message_encoder().encode(batch_of([[[None]]], fields))


def test_a_partitioned_table_of_files(env, tmp_path):
    stored = f"'connector' = 'filesystem', 'path' = '{tmp_path}', 'format' = 'avro'"
    env.execute_sql(f"CREATE TABLE t (n INT, shop STRING) PARTITIONED BY (shop) WITH ({stored})")
    env.execute_sql("INSERT INTO t VALUES (1, 'a'), (2, 'b'), (NULL, 'a')").wait()
    (written,) = tmp_path.glob("shop=a/part-*")
    assert list(fastavro.reader(io.BytesIO(written.read_bytes()))) == [{"n": 1}, {"n": None}]
    assert sorted(row[0] for row in env.execute_sql("SELECT shop FROM t").collect()) == ["a", "a", "b"]
