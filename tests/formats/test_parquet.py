import datetime
import decimal
import io
import struct
import uuid

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tailrace.common.batch import Batch
from tailrace.common.errors import DataError, JobError
from tailrace.common.formats.parquet import Parquet, reader
from tailrace.common.plan.node import Field
from tailrace.jobmanager.binder.type_names import bind_type
from tailrace.jobmanager.sql import parse_type
from tests.support.in_process import run_jobs_in_process, stop_after

MOMENT = datetime.datetime(2024, 7, 1, 12, 0, 0, 123456)


def codec(columns, **options):
    row = bind_type(parse_type(f"ROW<{columns}>"))
    return Parquet(list(map(Field, row.names, row.children)), options, {}), range(len(row.names))


def stored(table, **arguments):
    pq.write_table(pa.table(table), file := io.BytesIO(), **arguments)
    return file.getvalue()


def batches(content, columns, position=None, small=False, **options):
    parquet, wanted = codec(columns, **options)
    return parquet.read_file(io.BytesIO(content), wanted, position, small)


def read(content, columns, **options):
    return [each.to_list() for each in Batch.concat([each for each, _ in batches(content, columns, **options)]).columns]


def written(values, columns, **options):
    encoder, pieces = codec(columns, **options)[0].file_encoder(), []
    file = encoder.begin(pieces.append)
    file.add(encoder.convert(Batch(values, len(values[0]))))
    file.finish()
    return b"".join(pieces)


def table(env, name, columns, path, rest=""):
    env.execute_sql(
        f"CREATE TABLE {name} ({columns}) {rest} WITH ('connector'='filesystem', 'path'='{path}', 'format'='parquet')"
    )


# A type, a value of it, and the same in DuckDB's words.
TYPES = [
    ("BOOLEAN", "TRUE", "true"),
    ("TINYINT", "-128", "(-128)::TINYINT"),
    ("SMALLINT", "300", "300::SMALLINT"),
    ("INT", "7", "7"),
    ("BIGINT", "9007199254740993", "9007199254740993"),
    ("FLOAT", "1.5", "1.5::FLOAT"),
    ("DOUBLE", "0.1", "0.1::DOUBLE"),
    ("DECIMAL(5, 2)", "-1.25", "(-1.25)::DECIMAL(5, 2)"),
    ("DECIMAL(38, 10)", f"{'9' * 28}.0123456789", f"{'9' * 28}.0123456789"),
    ("STRING", "'größer als zwölf Bytes'", "'größer als zwölf Bytes'"),
    ("BYTES", "x'00ff'", r"'\x00\xff'::BLOB"),
    ("DATE", "DATE '0001-01-01'", "DATE '0001-01-01'"),
    ("TIME(3)", "TIME '23:59:59.123'", "TIME '23:59:59.123'"),
    ("TIMESTAMP(0)", "TIMESTAMP '1969-12-31 23:59:59'", "TIMESTAMP '1969-12-31 23:59:59'"),
    ("TIMESTAMP(6)", "TIMESTAMP '9999-12-31 23:59:59.999999'", "TIMESTAMP '9999-12-31 23:59:59.999999'"),
    ("TIMESTAMP(9)", "TIMESTAMP '1960-01-01 00:00:00.123456789'", "TIMESTAMP_NS '1960-01-01 00:00:00.123456789'"),
    ("TIMESTAMP_LTZ(3)", "TO_TIMESTAMP_LTZ(1500, 3)", "TIMESTAMPTZ '1970-01-01 00:00:01.5+00'"),
    ("ARRAY<ARRAY<INT>>", "ARRAY[ARRAY[1, NULL], NULL]", "[[1, NULL], NULL]"),
    ("MAP<STRING, ARRAY<STRING>>", "MAP['a', ARRAY['x'], 'b', NULL]", "MAP {'a': ['x'], 'b': NULL}"),
    (
        "ARRAY<ROW<`a.b` INT, t TIMESTAMP(3)>>",
        "ARRAY[ROW(1, TIMESTAMP '2024-01-01 00:00:00.001'), NULL]",
        "[{'a.b': 1, 't': TIMESTAMP '2024-01-01 00:00:00.001'}, NULL]",
    ),
    ("ROW<m MAP<INT, DATE>>", "ROW(MAP[1, DATE '2024-02-29'])", "{'m': MAP {1: DATE '2024-02-29'}}"),
]


def test_every_type_and_hive_partitions_pass_both_ways_between_tailrace_and_duckdb(env, tmp_path):
    columns = "".join(f"c{index} {each[0]}, " for index, each in enumerate(TYPES)) + "k STRING"
    values = ", ".join(f"CASE WHEN k = 'a/b c' THEN CAST({value} AS {name}) END" for name, value, _ in TYPES)
    query = f"SELECT {values}, k FROM (VALUES ('a/b c'), ('nulls')) AS t (k)"
    for name in ("ours", "theirs"):
        table(env, name, columns, tmp_path / name, "PARTITIONED BY (k)")
    env.execute_sql(f"INSERT INTO ours {query}").wait()

    values = ", ".join(f"CASE WHEN k = 'a/b c' THEN {each[2]} END AS c{index}" for index, each in enumerate(TYPES))
    expected = f"SELECT {values}, k FROM (VALUES ('a/b c'), ('nulls')) AS t (k)"
    actual = f"FROM read_parquet('{tmp_path}/ours/*/*', hive_partitioning = true)"
    assert duckdb.sql(actual).types == duckdb.sql(expected).types
    as_text = "SELECT COLUMNS(*)::VARCHAR FROM ({}) ORDER BY k"
    assert duckdb.sql(as_text.format(actual)).fetchall() == duckdb.sql(as_text.format(expected)).fetchall()

    duckdb.sql(f"COPY ({expected}) TO '{tmp_path}/theirs' (FORMAT parquet, PARTITION_BY k)")
    texts = ", ".join(f"CAST(c{index} AS STRING)" for index in range(len(TYPES)) if index != 10)
    both = f"SELECT k, c10, {texts} FROM (SELECT * FROM ours UNION ALL SELECT * FROM theirs)"
    rows = sorted(map(tuple, env.execute_sql(both).collect()), key=lambda row: row[0])
    assert rows[0] == rows[1] and None not in rows[0] and "1960-01-01 00:00:00.123456789" in rows[0]
    assert rows[2] == rows[3] == ("nulls", *[None] * len(TYPES))


def test_types_that_parquet_lacks_come_back():
    columns = "m MULTISET<STRING>, v VARIANT, b BITMAP, i INTERVAL DAY TO SECOND"
    values = [[[{"f0": "a", "f1": 2}], None], ['{"a":1}', None], [[1, 5], None], [1500, None]]
    assert read(written(list(map(pl.Series, values)), columns), columns) == values


def test_what_pyarrow_and_pandas_add_to_parquet_is_understood():
    content = stored(
        {
            "Category": pa.array(["a", None]).dictionary_encode(),
            "unsigned": pa.array([2**64 - 1, 0], pa.uint64()),
            "narrow": pa.array([1, None], pa.int64()),
            "price": pa.array([decimal.Decimal("1.10"), None]),
            "empty": pa.array([None, None], pa.float64()),
            "pair": pa.array([[1, 2], [3, 4]], pa.list_(pa.int8(), 2)),
            "id": pa.array([uuid.UUID(int=1).bytes, None], pa.uuid()),
            "zoned": pa.array([-1, None], pa.timestamp("ns", "Asia/Tokyo")),
            "raw": pa.array([b"text", None], pa.binary(4)),
        }
    )
    columns = """category STRING, unsigned DECIMAL(20, 0), narrow TINYINT, price DOUBLE, `empty` STRING,
        pair ARRAY<BIGINT>, id STRING, zoned TIMESTAMP_LTZ(3), `raw` STRING"""
    assert read(content, columns) == [
        *(["a", None], [2**64 - 1, 0], [1, None], [1.1, None], [None, None], [[1, 2], [3, 4]]),
        *([str(uuid.UUID(int=1)), None], [datetime.datetime(1969, 12, 31, 23, 59, 59, 999000), None], ["text", None]),
    ]


@pytest.mark.parametrize(
    ("values", "columns", "message"),
    [
        ([1], "prize INT", "no column `prize`.\n  Did you mean `price`"),
        (["1"], "price INT", "`price` is declared INT, but the file holds STRING"),
        ([1.5], "price DECIMAL(5, 2)", "but the file holds DOUBLE"),
        ([2**31], "price INT", "`price` holds a value that is no INT(.|\n)*Declare it as BIGINT"),
        ([decimal.Decimal("1.255")], "price DECIMAL(5, 2)", "no DECIMAL"),
        ([decimal.Decimal("1234.25")], "price DECIMAL(5, 2)", "no DECIMAL"),
        ([b"\xff"], "price STRING", "Declare it as BYTES"),
        (pa.array([b"\xff"]).view(pa.string()), "price STRING", "Declare it as BYTES"),
        ([[{"a": 1}]], "price ARRAY<ROW<b INT>>", r"no column `price\[\].b`"),
        ([{"a": "x"}], "price ROW<a DATE>", "`price.a` is declared DATE"),
    ],
)
def test_a_column_that_does_not_fit_is_named(values, columns, message):
    with pytest.raises(DataError, match=message):
        read(stored({"price": values}), columns)


def test_missing_columns_can_be_read_as_null():
    content = stored({"r": [{"a": 1}, None]})
    lenient = {"fail-on-missing-field": "false"}
    assert read(content, "n INT, r ROW<b INT, a INT>", **lenient) == [[None, None], [{"f0": None, "f1": 1}, None]]


def test_only_the_wanted_columns_are_read_and_damage_is_noticed():
    content = written([pl.Series(range(1000)), pl.Series(range(1000))], "a BIGINT, `a.b` BIGINT")
    second = pq.read_metadata(io.BytesIO(content)).row_group(0).column(1).dictionary_page_offset
    damaged = content[: second + 500] + b"?" + content[second + 501 :]
    assert read(damaged, "a BIGINT") == [list(range(1000))]
    for bad in (damaged, content[:-20], b"", b"1,2\n3,4\n5,6\n"):
        with pytest.raises(DataError, match="not Parquet, or is damaged"):
            read(bad, "`a.b` BIGINT")


@pytest.mark.parametrize("group_rows", [100, 256, 5000])
def test_reading_goes_on_from_any_position(group_rows):
    content = stored({"n": range(1000), "s": [[str(n)] for n in range(1000)]}, row_group_size=group_rows)
    for done in (0, 1, 256, 300, 999, 1000):
        rest = [batch for batch, _ in batches(content, "n INT, s ARRAY<STRING>", divmod(done, group_rows))]
        rows = [row for batch in rest for row in zip(*(each.to_list() for each in batch.columns), strict=True)]
        assert rows == [(n, [str(n)]) for n in range(done, 1000)]
        counting = codec("n INT")[0].read_file(io.BytesIO(content), [], divmod(done, group_rows), False)
        assert sum(batch.size for batch, _ in counting) == 1000 - done
    glance, position = next(batches(content, "n INT", small=True))
    assert position == divmod(glance.size, group_rows)


def test_int96_keeps_nanoseconds_in_any_year():
    moments = [datetime.datetime(9999, 12, 31, 23, 59, 59, 999999), datetime.datetime(1, 1, 1, 0, 0, 1), None]
    content = stored({"t": [moments]}, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(content, "t ARRAY<TIMESTAMP(6)>") == [[moments]]
    assert read(content, "t ARRAY<TIMESTAMP(9)>") == [[[253402300799999999000, -62135596799 * 10**9, None]]]
    nanos = pl.Series([-1, 1_700_000_000_123_456_789]).cast(pl.Decimal(30, 0))
    content = written([nanos], "t TIMESTAMP(9)", **{"write.int64.timestamp": "false"})
    assert pq.read_metadata(io.BytesIO(content)).schema[0].physical_type == "INT96"
    assert read(content, "t TIMESTAMP(9)") == [nanos.to_list()]


@pytest.mark.parametrize(
    ("options", "hour"),
    [
        ({}, 12),
        ({"utc-timezone": "false"}, 10),
        ({"write.int64.timestamp": "false"}, 10),
        ({"write.int64.timestamp": "false", "utc-timezone": "true"}, 12),
    ],
)
def test_int96_is_in_the_zone_of_the_machine_as_in_flink(options, hour, monkeypatch):
    monkeypatch.setenv("TZ", "Europe/Berlin")
    content = written([pl.Series([MOMENT])], "t TIMESTAMP(6)", **options)
    assert pq.read_table(io.BytesIO(content))["t"][0].as_py() == MOMENT.replace(hour=hour)
    assert read(content, "t TIMESTAMP(6)", **options) == [[MOMENT]]


def test_int96_with_the_negative_nanoseconds_that_flink_writes_before_1970():
    content = stored(
        {"t": [datetime.datetime(1969, 12, 31, 18)]}, use_deprecated_int96_timestamps=True, compression="none"
    )
    usual, flinks = struct.pack("<qi", 18 * 3600 * 10**9, 2_440_587), struct.pack("<qi", -6 * 3600 * 10**9, 2_440_588)
    assert usual in content
    assert read(content.replace(usual, flinks), "t TIMESTAMP(3)") == [[datetime.datetime(1969, 12, 31, 18)]]


def test_options_shape_the_file():
    options = {"compression": "ZSTD", "timestamp.time.unit": "millis"}
    values, columns = (
        [pl.Series([MOMENT]), pl.Series([[[{"f0": 1, "f1": 2}]]])],
        "t TIMESTAMP(6), a ARRAY<MAP<INT, INT>>",
    )
    for dictionary in (True, False):
        content = written(values, columns, **options, **{"enable.dictionary": str(dictionary)})
        chunks = pq.read_metadata(io.BytesIO(content)).row_group(0).to_dict()["columns"]
        assert [each["has_dictionary_page"] for each in chunks] == [False, dictionary, dictionary]
        assert chunks[0]["compression"] == "ZSTD"
        assert read(content, "t TIMESTAMP(6)") == [[MOMENT.replace(microsecond=123000)]]


def test_values_that_parquet_cannot_hold_are_refused():
    with pytest.raises(DataError, match="`m` has the key NULL"):
        written([pl.Series([[{"f0": None, "f1": 1}, {"f0": 1, "f1": 1}]])], "m MAP<BIGINT, BIGINT>")
    with pytest.raises(DataError, match="`t` has a timestamp outside"):
        written([pl.Series([str(10**20)]).cast(pl.Decimal(30, 0))], "t TIMESTAMP(9)")


def test_an_error_names_the_file(env, tmp_path):
    (tmp_path / "old.parquet").write_bytes(stored({"n": ["one"]}))
    table(env, "t", "n INT", tmp_path)
    with pytest.raises(JobError, match=r"old\.parquet: The column `n`"):
        list(env.execute_sql("SELECT * FROM t").collect())


def test_streams_write_and_read_parquet(tmp_path):
    from tailrace.common import Row, Types, WatermarkStrategy
    from tailrace.datastream import StreamExecutionEnvironment
    from tailrace.datastream.connectors.file_system import FileSink, FileSource
    from tailrace.datastream.formats.parquet import ParquetBulkWriters, ParquetColumnarRowInputFormat
    from tailrace.table import DataTypes

    row = DataTypes.ROW(
        [DataTypes.FIELD("s", DataTypes.STRING()), DataTypes.FIELD("a", DataTypes.ARRAY(DataTypes.INT()))]
    )
    streams, rows = StreamExecutionEnvironment.get_execution_environment(), [Row(s="x", a=[1, 2])]
    declared = Types.ROW_NAMED(["s", "a"], [Types.STRING(), Types.LIST(Types.INT())])
    sink = FileSink.for_bulk_format(str(tmp_path), ParquetBulkWriters.for_row_type(row)).build()
    streams.from_collection(rows, declared).sink_to(sink)
    streams.execute()
    source = FileSource.for_bulk_file_format(ParquetColumnarRowInputFormat(row), str(tmp_path)).build()
    assert list(streams.from_source(source, WatermarkStrategy.no_watermarks(), "files").execute_and_collect()) == rows


def test_a_savepoint_goes_on_inside_a_row_group(env, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "BATCH_ROWS", 7)
    (tmp_path / "in").write_bytes(stored({"n": range(200)}, row_group_size=30))
    for name in ("in", "out"):
        table(env, f"`{name}`", "n INT", tmp_path / name)
    run_jobs_in_process(monkeypatch, stop_after(40, tmp_path / "saved"))
    env.execute_sql("INSERT INTO `out` SELECT * FROM `in`").wait()
    assert pq.read_table(tmp_path / "out").num_rows < 200
    env.get_config().set("execution.state-recovery.path", str(tmp_path / "saved"))
    run_jobs_in_process(monkeypatch)
    env.execute_sql("INSERT INTO `out` SELECT * FROM `in`").wait()
    assert sorted(pq.read_table(tmp_path / "out")["n"].to_pylist()) == list(range(200))
