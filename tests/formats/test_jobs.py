import gzip
import logging

import duckdb

from tailrace.common import WatermarkStrategy
from tailrace.datastream import StreamExecutionEnvironment
from tailrace.datastream.connectors.file_system import FileSource, StreamFormat
from tailrace.datastream.formats.csv import CsvReaderFormat, CsvSchema
from tailrace.table import EnvironmentSettings, TableEnvironment


def test_a_decision_is_reported_once_for_many_files_and_others_read_the_output(tmp_path, caplog):
    (tmp_path / "in").mkdir()
    for n in range(20):
        (tmp_path / "in" / f"{n}.gz").write_bytes(gzip.compress(f"Name;N\nx;{n}\n".encode()))
    env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
    env.get_config().set("parallelism.default", "2")
    files = "(n INT, name STRING) WITH ('connector' = 'filesystem', 'format' = 'csv'"
    env.execute_sql(f"CREATE TABLE a {files}, 'path' = '{tmp_path}/in')")
    env.execute_sql(
        f"CREATE TABLE b {files}, 'path' = '{tmp_path}/out', 'compression' = 'gzip', 'csv.header' = 'true')"
    )
    with caplog.at_level(logging.WARNING):
        env.execute_sql("INSERT INTO b SELECT * FROM a").wait()
    assert caplog.text.count("Table `a`: The header shows ';'") == 1
    assert duckdb.sql(f"SELECT sum(n) FROM read_csv('{tmp_path}/out/*.gz')").fetchall() == [(190,)]


def test_a_file_source_takes_a_header_and_a_charset(tmp_path):
    def read(stream_format, content):
        (tmp_path / "data").write_bytes(content)
        source = FileSource.for_record_stream_format(stream_format, str(tmp_path / "data")).build()
        env = StreamExecutionEnvironment.get_execution_environment()
        return list(env.from_source(source, WatermarkStrategy.no_watermarks(), "file").execute_and_collect())

    schema = CsvSchema.builder().add_string_column("s").set_use_header().build()
    assert [row.s for row in read(CsvReaderFormat.for_schema(schema), b"other\na\n")] == ["a"]
    assert read(StreamFormat.text_line_format("UTF-16"), gzip.compress("é\nb".encode("utf-16"))) == ["é", "b"]
