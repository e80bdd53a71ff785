"""DataStream programs on real workers."""

import dataclasses
import importlib
import os
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from tailrace.common import Encoder, JobStatus, Types, WatermarkStrategy
from tailrace.common.errors import JobError
from tailrace.datastream import MapFunction, SinkFunction, SourceFunction, StreamExecutionEnvironment
from tailrace.datastream.connectors.file_system import FileSink, FileSource, OutputFileConfig, StreamFormat
from tailrace.datastream.formats.csv import CsvBulkWriters, CsvReaderFormat, CsvSchema
from tailrace.datastream.window import TumblingEventTimeWindows

ROOT = Path(__file__).parents[2]


@pytest.fixture
def env():
    return StreamExecutionEnvironment.get_execution_environment().set_parallelism(2)


def collected(stream):
    return sorted(stream.execute_and_collect())


def where(stream):
    class Where(MapFunction):
        def open(self, runtime_context):
            self.index = runtime_context.get_index_of_this_subtask()

        def map(self, value):
            return self.index, value

    return stream.map(Where())


def test_each_key_has_one_subtask_and_objects_of_local_classes_travel(env):
    @dataclasses.dataclass(order=True)
    class Total:
        key: str
        count: int

    totals = (
        env.from_sequence(1, 20_000).map(lambda n: Total(f"key {n % 50}", 1)).key_by(lambda it: it.key).sum("count")
    )
    finals = collected(where(totals.filter(lambda it: it.count == 400)))
    assert sorted(total for _, total in finals) == sorted(Total(f"key {key}", 400) for key in range(50))
    assert {index for index, _ in finals} == {0, 1}


@pytest.mark.parametrize(
    ("deal", "expected"),
    [
        (lambda it: it.rebalance(), [(0, 0), (0, 2), (1, 1)]),
        (lambda it: it.global_(), [(0, 0), (0, 1), (0, 2)]),
        (lambda it: it.broadcast(), [(index, number) for index in range(2) for number in range(3)]),
        (lambda it: it.partition_custom(lambda key, count: count - 1 - key, bool), [(0, 1), (0, 2), (1, 0)]),
    ],
)
def test_repartitioning(env, deal, expected):
    assert collected(where(deal(env.from_collection(range(3))))) == expected


def test_a_step_can_have_a_parallelism_of_its_own(env):
    numbers = env.set_parallelism(1).from_collection(range(4))
    assert collected(where(where(numbers).set_parallelism(2))) == [(0, (0, 0)), (0, (0, 2)), (0, (1, 1)), (0, (1, 3))]


def test_a_source_function_emits_watermarks_and_is_cancelled(env, tmp_path):
    class Ticks(SourceFunction):
        def open(self, runtime_context):
            self.cancelled = threading.Event()

        def run(self, ctx):
            for time_ms in (1, 2, 12, 3, 25):
                ctx.collect_with_timestamp(time_ms, time_ms)
                ctx.emit_watermark(time_ms)
            self.cancelled.wait()
            (tmp_path / "cancelled").touch()

        def cancel(self):
            self.cancelled.set()

    totals = env.add_source(Ticks()).window_all(TumblingEventTimeWindows.of(10)).sum()
    assert totals.execute_and_collect(limit=2) == [3, 12]
    assert (tmp_path / "cancelled").exists()


def test_a_job_client_reports_and_cancels(env):
    class Endless(SourceFunction):
        def run(self, ctx):
            while True:
                ctx.collect(1)
                time.sleep(0.01)

    env.add_source(Endless()).add_sink(lambda value: None)
    client = env.execute_async()
    assert client.get_job_status().result() is JobStatus.RUNNING
    client.cancel().result()
    assert client.get_job_status().result() is JobStatus.CANCELED


def test_a_python_sink_is_flushed_and_closed_and_metrics_are_summed(env, tmp_path):
    class Notes(SinkFunction):
        def open(self, runtime_context):
            self.path = tmp_path / str(runtime_context.get_index_of_this_subtask())
            self.seen = runtime_context.get_metrics_group().counter("seen")
            self.notes = []

        def invoke(self, value, context):
            self.seen.inc()
            self.notes.append(f"{value}@{context.timestamp()}")

        def flush(self):
            self.notes.append("flushed")

        def close(self):
            self.path.write_text(" ".join(self.notes))

    env.from_collection([1, 2, 3]).assign_ascending_timestamps(lambda n: 10 * n).add_sink(Notes())
    assert env.execute().get_accumulator_result("seen") == 3
    assert [(tmp_path / name).read_text() for name in "01"] == ["1@10 3@30 flushed", "2@20 flushed"]


def test_print_names_the_subtask(env, capsys):
    env.from_collection([("a", 1), ("b", 2)], Types.TUPLE([Types.STRING(), Types.INT()])).print("pairs")
    env.add_jars("file:///no/such.jar")
    env.execute()
    assert sorted(capsys.readouterr().out.splitlines()) == ["pairs:1> (a,1)", "pairs:2> (b,2)"]


def test_files_whose_times_overlap_lose_nothing(env, tmp_path):
    (tmp_path / "in").mkdir()
    for name in "abcd":
        (tmp_path / "in" / name).write_text("1\n15\n")
    files = FileSource.for_record_stream_format(StreamFormat.text_line_format(), tmp_path / "in").build()
    times = env.from_source(files, WatermarkStrategy.for_monotonous_timestamps().with_timestamp_assigner(int), "times")
    names = OutputFileConfig.builder().with_part_prefix("sums").with_part_suffix(".txt").build()
    sink = FileSink.for_row_format(tmp_path / "out", Encoder.simple_string_encoder()).with_output_file_config(names)
    times.map(int).window_all(TumblingEventTimeWindows.of(10)).sum().sink_to(sink.build()).set_parallelism(1)
    env.execute()
    (written,) = tmp_path.glob("out/*/*")
    assert written.match("????-??-??--??/sums-*.txt")
    assert written.read_text() == "4\n60\n"


def test_csv_files_are_read_and_written_as_rows(env, tmp_path):
    (tmp_path / "a.csv").write_text("tea|0.1\n")
    (tmp_path / "b.csv").write_text("jam|2\n")
    schema = CsvSchema.builder().add_string_column("item").add_number_column("price", "FLOAT").set_column_separator("|")
    files = FileSource.for_record_stream_format(CsvReaderFormat.for_schema(schema.build()), tmp_path).build()
    rows = env.from_source(files, WatermarkStrategy.no_watermarks(), "prices").set_parallelism(1)
    rows.sink_to(FileSink.for_bulk_format(tmp_path / "_out", CsvBulkWriters.for_schema(schema.build())).build())
    assert {(row.item, row.price) for row in rows.execute_and_collect()} == {("tea", 0.1), ("jam", 2.0)}
    assert sorted(path.read_text() for path in tmp_path.glob("_out/*/*")) == ['"jam"|2.0\n', '"tea"|0.1\n']


def test_modules_beside_the_script_reach_the_workers_as_they_are_now(env, tmp_path, monkeypatch):
    (tmp_path / "pricing").mkdir()
    (tmp_path / "pricing/__init__.py").write_text("def price(n):\n    from .rates import RATE\n    return n * RATE\n")
    monkeypatch.syspath_prepend(tmp_path)
    for rate in (2, 3):
        (tmp_path / "pricing/rates.py").write_text(f"RATE = {rate}")
        prices = env.from_collection([5]).map(importlib.import_module("pricing").price)
        (tmp_path / "pricing/rates.py").unlink()
        assert collected(prices) == [5 * rate]


def test_a_record_that_cannot_travel_is_shown(env):
    with pytest.raises(JobError, match=r"Pickling failed .* on the record <unlocked _thread.lock"):
        collected(env.from_collection([1]).map(lambda _: threading.Lock()))


def test_a_server_that_is_not_there_is_named(env):
    with socket.socket() as reserved, pytest.raises(JobError, match=r"Cannot read from 127.0.0.1:\d+.*refused"):
        reserved.bind(("127.0.0.1", 0))
        collected(env.socket_text_stream(*reserved.getsockname()))


def test_the_socket_example_prints_each_match_as_it_is_typed():
    servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
    command = [sys.executable, ROOT / "examples/join_sockets.py", *(str(it.getsockname()[1]) for it in servers)]
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as program:
        watchdog = threading.Timer(90, program.kill)
        watchdog.start()
        for server in servers:
            server.settimeout(90)
        with servers[0], servers[1], servers[0].accept()[0] as first, servers[1].accept()[0] as second:
            first.sendall(b"1001,mara,10\r\noops\n1002,iv")
            second.sendall("1001,early,4\n1001,café,15\n".encode())
            assert program.stdout.readline() == "1001: mara and café, +5 s\n"
            second.sendall(b"1002,gate,18\n")
            first.sendall(b"o,20\n")
            assert program.stdout.readline() == "1002: ivo and gate, -2 s\n"
        assert (program.stdout.read(), program.wait()) == ("", 0)
        watchdog.cancel()
