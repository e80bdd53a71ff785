"""The jobs whose savepoints lie beside this file. They were written once, and every later commit must restore them.

    python -m tests.recovery.format_1.jobs NAME

writes the folder NAME, if it is absent: the savepoint, the output as it stood then, and the rows of an undisturbed run.
If one no longer restores, add a migration. A new kind of state gets a new job.
"""

import datetime
import json
import operator
import os
import shutil
import sys
import tempfile
import zlib
from collections import Counter
from pathlib import Path

import msgspec
import pytest

from tailrace.common import Configuration, Encoder, Row, Time, Types
from tailrace.datastream import (
    KeyedBroadcastProcessFunction,
    KeyedProcessFunction,
    ProcessJoinFunction,
    RuntimeExecutionMode,
    StreamExecutionEnvironment,
)
from tailrace.datastream import state as s
from tailrace.datastream.connectors.file_system import BucketAssigner, FileSink
from tailrace.datastream.window import EventTimeSessionWindows, TumblingEventTimeWindows
from tailrace.table import AggregateFunction, DataTypes, StreamTableEnvironment
from tailrace.table.udf import udaf
from tests.support.in_process import run_jobs_in_process, stop_after
from tests.support.stream_simulation import source, timed_source

HERE = Path(__file__).parent
STORED_FOLDER = "/job"
"""Stands for the job's folder in the paths that a stored savepoint holds."""
ROWS = 40
EVENTS = "id INT, k STRING, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '3' SECOND"

_TUMBLING = "TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '30' SECOND)"
_SUMS = "(SELECT k, MOD(id, 4) AS m, SUM(v) AS v FROM events GROUP BY k, MOD(id, 4))"


def _ranked(rows, partition, order, places):
    numbered = f"SELECT *, ROW_NUMBER() OVER (PARTITION BY {partition} ORDER BY {order}) AS place FROM {rows}"
    return f"SELECT k, v FROM ({numbered}) WHERE place <= {places}"


QUERIES = {
    "aggregates": """
        SELECT k, COUNT(*), SUM(v), SUM(v * 1.5), SUM(v * 1e0), MAX(v), FIRST_VALUE(v), COUNT(DISTINCT v), LISTAGG(k),
          ROUND(VAR_POP(v * 1e0), 3), PERCENTILE(v, 0.5), BITMAP_OR_CARDINALITY_AGG(BITMAP_BUILD(ARRAY[v])), squares(v)
        FROM events GROUP BY k""",
    "collections": """
        SELECT k, CARDINALITY(COLLECT(v)), BITMAP_TO_STRING(BITMAP_XOR_AGG(BITMAP_BUILD(ARRAY[v]))),
          JSON_OBJECTAGG(CAST(id AS STRING) VALUE v) FROM events GROUP BY k""",
    "retracting": f"SELECT k, MIN(v), COUNT(DISTINCT v), CARDINALITY(ARRAY_AGG(v)) FROM {_SUMS} GROUP BY k",
    "keys": "SELECT COUNT(*), v FROM events GROUP BY v, v * 0.5, v * 1e0, v > 3, CAST(ts AS DATE), ARRAY[v]",
    "expiring": "SELECT /*+ STATE_TTL('events' = '36500d') */ v, COUNT(k) FROM events GROUP BY v",
    "global": "SELECT COUNT(*), MAX(k) FROM events",
    "hop": """
        SELECT k, window_end, SUM(v) FROM HOP(TABLE events, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '30' SECOND)
        GROUP BY k, window_start, window_end""",
    "session": """
        SELECT k, window_end, SUM(v) FROM SESSION(TABLE events PARTITION BY k, DESCRIPTOR(ts), INTERVAL '5' SECOND)
        GROUP BY k, window_start, window_end""",
    "session rows": """
        SELECT id, window_end FROM SESSION(TABLE events PARTITION BY k, DESCRIPTOR(ts), INTERVAL '5' SECOND)""",
    "join": "SELECT e.id, n.name FROM events e FULL JOIN names n ON e.k = n.k",
    "changing join": f"SELECT a.m, a.v, n.name FROM {_SUMS} a JOIN names n ON a.k = n.k",
    "semi join": "SELECT id FROM events WHERE k IN (SELECT k FROM names)",
    "interval join": """
        SELECT a.id, b.id FROM events a LEFT JOIN events b
        ON a.k = b.k AND b.ts BETWEEN a.ts + INTERVAL '1' SECOND AND a.ts + INTERVAL '4' SECOND""",
    "window join": f"""
        SELECT a.id, b.id FROM (SELECT * FROM {_TUMBLING}) a JOIN (SELECT * FROM {_TUMBLING}) b
        ON a.window_start = b.window_start AND a.window_end = b.window_end AND a.id = b.v * 3""",
    "temporal join": "SELECT e.id, r.v FROM events e JOIN latest FOR SYSTEM_TIME AS OF e.ts r ON e.k = r.k",
    "best": _ranked("events", "k", "v DESC, id", 1),
    "top": _ranked("events", "k", "v DESC, id", 3),
    "changing top": _ranked(_SUMS, "k", "v, m", 2),
    "window top": _ranked(_TUMBLING, "window_start, window_end", "v DESC, id", 3),
    "over": """
        SELECT id, SUM(v) OVER w, MAX(v) OVER w FROM events
        WINDOW w AS (PARTITION BY k ORDER BY ts ROWS BETWEEN 3 PRECEDING AND CURRENT ROW)""",
    "places": "SELECT id, RANK() OVER w, LAG(v) OVER w FROM events WINDOW w AS (PARTITION BY k ORDER BY ts)",
    "match": """
        SELECT * FROM events MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES a.id AS a_id, SUM(b.v) AS total
          AFTER MATCH SKIP TO NEXT ROW PATTERN (a b+ c) DEFINE b AS b.v > 0, c AS c.v = 0)""",
    "except": "SELECT v FROM events EXCEPT ALL SELECT id FROM events",
}


class Squares(AggregateFunction):
    def create_accumulator(self):
        return Row(0)

    def accumulate(self, accumulator, value):
        accumulator[0] += value * value

    def get_value(self, accumulator):
        return accumulator[0]


def _events(numbers):
    return "".join(f"{n},{'aébc'[n * n % 7 % 4]},{n * 5 % 7},2024-01-01 00:00:{n ^ 1:02}\n" for n in numbers)


def _stored_in(path, kind="csv", more=""):
    return f"WITH ('connector' = 'filesystem', 'path' = '{path}', 'format' = '{kind}'{more})"


def _events_and_results(env, folder, more_columns=""):
    (folder / "events.csv").write_text(_events(range(ROWS)), encoding="utf-8")
    tables = StreamTableEnvironment.create(env)
    tables.execute_sql(f"CREATE TABLE events ({EVENTS}{more_columns}) {_stored_in(folder / 'events.csv')}")
    tables.execute_sql(
        f"CREATE TABLE results (query STRING, result_row STRING) {_stored_in(folder / 'out', 'debezium-json')}"
    )
    return tables


def _as_text(tables, queries):
    """One query that gives the rows of all these, each with its query's name."""
    selects = []
    for name, query in queries.items():
        columns = [f"c{index}" for index in range(len(tables.sql_query(query).get_schema().get_field_names()))]
        texts = ", ".join(f"CAST({column} AS STRING)" for column in columns)
        selects.append(f"SELECT '{name}', CONCAT_WS(' ', {texts}) FROM ({query}) AS q ({', '.join(columns)})")
    return " UNION ALL ".join(selects)


def sql(env, folder):
    """Every built-in part; a source in mid-file and a finished one; watermarks; files that wait for their commit."""
    (folder / "names.csv").write_text("a,Ada\nb,Bo\nz,Zoë\n", encoding="utf-8")
    tables = _events_and_results(env, folder)
    tables.create_temporary_function("squares", udaf(Squares(), result_type=DataTypes.BIGINT()))
    for statement in (
        f"CREATE TABLE names (k STRING, name STRING) {_stored_in(folder / 'names.csv')}",
        "CREATE TABLE keyed (k STRING, n BIGINT, PRIMARY KEY (k) NOT ENFORCED) WITH ('connector' = 'print')",
        """CREATE VIEW latest AS SELECT k, v, ts FROM (
             SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) AS place FROM events) WHERE place = 1""",
    ):
        tables.execute_sql(statement)
    inserts = tables.create_statement_set()
    inserts.add_insert_sql(f"INSERT INTO results {_as_text(tables, QUERIES)}")
    inserts.add_insert_sql("INSERT INTO keyed SELECT UPPER(k), COUNT(*) FROM events GROUP BY k")
    inserts.execute().wait()


def orders(env, folder):
    """What waits for its turn in an order."""
    tables = _events_and_results(env, folder, ", seen AS PROCTIME()")
    queries = {
        "first": _ranked("events", "k", "seen", 1),
        "earliest": _ranked("events", "v", "ts", 1),
        "over arrivals": "SELECT id, SUM(v) OVER (PARTITION BY k ORDER BY seen ROWS 2 PRECEDING) FROM events",
        "over values": "SELECT id, SUM(v) OVER (PARTITION BY k ORDER BY v) FROM events",
    }
    inserts = tables.create_statement_set()
    inserts.add_insert_sql(f"INSERT INTO results {_as_text(tables, queries)}")
    inserts.add_insert_sql("INSERT INTO results SELECT 'sorted', CAST(id AS STRING) FROM events ORDER BY ts")
    inserts.execute().wait()


def changes(env, folder):
    """The latest row of each key of a changelog."""
    events = ({"before": None, "after": {"k": f"k{n * n % 11}", "v": n}, "op": "c"} for n in range(ROWS))
    (folder / "changes.json").write_text("".join(f"{json.dumps(event)}\n" for event in events))
    tables = _events_and_results(env, folder)
    tables.get_config().set("table.exec.source.cdc-events-duplicate", "true")
    upserts = _stored_in(folder / "changes.json", "debezium-json")
    tables.execute_sql(f"CREATE TABLE changes (k STRING, v INT, PRIMARY KEY (k) NOT ENFORCED) {upserts}")
    tables.execute_sql("INSERT INTO results SELECT k, CAST(v AS STRING) FROM changes").wait()


def batch(env, folder):
    """What batch mode holds until the input ends."""
    tables = _events_and_results(env.set_runtime_mode(RuntimeExecutionMode.BATCH), folder)
    queries = {
        "final": "SELECT k, SUM(v) FROM events GROUP BY k",
        "global": "SELECT COUNT(*) FROM events",
        "over": "SELECT id, SUM(v) OVER (PARTITION BY k ORDER BY id DESC) FROM events",
    }
    inserts = tables.create_statement_set()
    inserts.add_insert_sql(f"INSERT INTO results {_as_text(tables, queries)}")
    inserts.add_insert_sql("INSERT INTO results SELECT 'sorted', CAST(id AS STRING) FROM events ORDER BY v")
    inserts.execute().wait()


class EveryState(KeyedProcessFunction):
    def open(self, runtime):
        lasting = s.ValueStateDescriptor("first", Types.INT())
        lasting.enable_time_to_live(s.StateTtlConfig.new_builder(Time.days(36500)).build())
        self.first = runtime.get_state(lasting)
        self.rows = runtime.get_list_state(s.ListStateDescriptor("rows", Types.PICKLED_BYTE_ARRAY()))
        self.counts = runtime.get_map_state(s.MapStateDescriptor("counts", Types.INT(), Types.INT()))
        self.total = runtime.get_reducing_state(s.ReducingStateDescriptor("total", operator.add, Types.INT()))

    def process_element(self, value, ctx):
        _, number, time = value
        self.first.update(self.first.value() or time)
        self.rows.add(Row(time=time))
        self.counts.put(number, (self.counts.get(number) or 0) + 1)
        self.total.add(number)
        if time < 10:
            ctx.timer_service().register_event_time_timer(time + 1000)
            ctx.timer_service().register_processing_time_timer(2**60)

    def on_timer(self, timestamp, ctx):
        times, counts = [row.time for row in self.rows.get()], sorted(self.counts.items())
        yield f"timer {ctx.get_current_key()} {timestamp} {self.first.value()} {times} {counts} {self.total.get()}"


RULES = s.MapStateDescriptor("rules", Types.STRING(), Types.INT())


class ReadRules(KeyedBroadcastProcessFunction):
    def process_broadcast_element(self, value, ctx):
        ctx.get_broadcast_state(RULES).put(*value)

    def process_element(self, value, ctx):
        if value[2] > 30:
            yield f"rule {value[2]} {ctx.get_broadcast_state(RULES).get('factor')}"


def _records(env):
    return timed_source(env, [("aébc"[n * n % 7 % 4], n * 5 % 7, n) for n in range(ROWS)], delay=3)


def add(a, b):
    return a[0], a[1] + b[1], b[2]


def streams(env, folder):
    """Users' state and timers, windows, broadcast state, and the position of a Python source."""
    records = _records(env)
    by_text, by_number = records.key_by(lambda record: record[0]), records.key_by(lambda record: record[1])

    results = by_text.process(EveryState()).union(
        by_text.reduce(add).map(lambda total: f"reduce {total}"),
        by_number.window(TumblingEventTimeWindows.of(Time.milliseconds(30))).reduce(add).map("tumble {}".format),
        by_text.window(EventTimeSessionWindows.with_gap(Time.milliseconds(5))).reduce(add).map("session {}".format),
        by_number.connect(source(env, [("factor", 3)]).broadcast(RULES)).process(ReadRules()),
    )
    _write_lines(env, results, folder)


class Pair(ProcessJoinFunction):
    def process_element(self, left, right, ctx):
        yield f"pair {left} {right}"


def stream_keys(env, folder):
    """Keys that are not atoms, and the two sides of an interval join."""
    records = _records(env)
    keys = {
        "tuple": lambda record: (record[0], record[1] % 2),
        "row": lambda record: Row(k=record[0], odd=record[1] % 2 == 1),
        "nested": lambda record: (None, record[1] / 2, [record[0].encode()]),
        "date": lambda record: datetime.date(2024, 1, 1 + record[1]),
    }
    totals = [records.key_by(key).reduce(add).map(f"{name} {{}}".format) for name, key in keys.items()]
    by_tuple = records.key_by(keys["tuple"])
    _write_lines(env, by_tuple.interval_join(by_tuple).between(1, 9).process(Pair()).union(*totals), folder)


def stream_batch(env, folder):
    """Records that batch mode holds, to sort them by key and time."""
    records = _records(env.set_runtime_mode(RuntimeExecutionMode.BATCH))
    _write_lines(env, records.key_by(lambda record: record[0]).process(EveryState()), folder)


def _write_lines(env, results, folder):
    sink = FileSink.for_row_format(str(folder / "out"), Encoder.simple_string_encoder())
    results.map(str, Types.STRING()).sink_to(
        sink.with_bucket_assigner(BucketAssigner.base_path_bucket_assigner()).build()
    )
    env.execute()


def watched(env, folder):
    """The files that a watched folder has seen, and partitions that wait for their mark."""
    (folder / "in").mkdir()
    for start in range(0, ROWS, 10):
        (path := folder / "in" / f"{start:02}.csv").write_text(_events(range(start, start + 10)), encoding="utf-8")
        os.utime(path, (0, 0))
    watch = ", 'source.monitor-interval' = '10 ms'"
    marks = ", 'sink.partition-commit.policy.kind' = 'success-file', 'sink.partition-commit.delay' = '36500 d'"
    tables = StreamTableEnvironment.create(env)
    tables.execute_sql(f"CREATE TABLE events ({EVENTS}) {_stored_in(folder / 'in', more=watch)}")
    tables.execute_sql(
        f"CREATE TABLE ids (id INT, ten INT) PARTITIONED BY (ten) {_stored_in(folder / 'out', more=marks)}"
    )
    tables.execute_sql("INSERT INTO ids SELECT id, id / 10 FROM events").wait()


JOBS = {job.__name__: job for job in (sql, orders, changes, batch, streams, stream_keys, stream_batch, watched)}


def _drain_at_end(job):
    if job.rows_read() >= ROWS and not job.requests:
        job.take_checkpoint(then="stop", drain=True)


def run(name, folder, parallelism, savepoint=None, between_rounds=None):
    """Returns the rows that the output holds, by folder."""
    env = StreamExecutionEnvironment.get_execution_environment().set_parallelism(parallelism)
    if savepoint:
        env.configure(Configuration().set_string("execution.state-recovery.path", str(savepoint)))
    with pytest.MonkeyPatch.context() as monkeypatch:
        run_jobs_in_process(
            monkeypatch, between_rounds or (_drain_at_end if name == "watched" else lambda job: None), 128
        )
        JOBS[name](env, folder)
    rows = Counter()
    for path in filter(Path.is_file, (folder / "out").rglob("[!.]*")):
        place = path.parent.relative_to(folder)
        for line in [path.name] if path.name == "_SUCCESS" else path.read_text(encoding="utf-8").splitlines():
            change = json.loads(line) if line.startswith("{") else {"before": None, "after": {"line": line}}
            rows[" ".join(map(str, [place, *(change["after"] or change["before"]).values()]))] += (
                1 if change["after"] else -1
            )
    assert not -rows
    return sorted(rows.elements())


def relocate(savepoint, old, new):
    """Splits and pending files are absolute paths. Nothing else in the metadata is touched."""

    def moved(value):
        if isinstance(value, dict):
            return {moved(key): moved(each) for key, each in value.items()}
        if isinstance(value, bytes):
            return value.replace(os.fsencode(f"{old}/"), os.fsencode(f"{new}/"))
        if isinstance(value, str):
            return value.replace(f"{old}/", f"{new}/")
        return list(map(moved, value)) if isinstance(value, list) else value

    head, _, body = (savepoint / "_metadata").read_bytes().partition(b"\n")
    body = msgspec.msgpack.encode(moved(msgspec.msgpack.decode(body)))
    (savepoint / "_metadata").write_bytes(b"%s%08x\n%s" % (head[:-8], zlib.crc32(body), body))


def write(name):
    (target := HERE / name).mkdir()
    with tempfile.TemporaryDirectory() as whole, tempfile.TemporaryDirectory() as stopped:
        rows = run(name, Path(whole), 1)
        run(name, Path(stopped), 2, between_rounds=stop_after(ROWS // 2, Path(stopped, "savepoints")))
        (savepoint,) = Path(stopped, "savepoints").iterdir()
        relocate(savepoint, stopped, STORED_FOLDER)
        shutil.copytree(savepoint, target / "savepoint")
        shutil.copytree(Path(stopped, "out"), target / "out")
    (target / "rows.txt").write_text("".join(f"{row}\n" for row in rows), encoding="utf-8")


if __name__ == "__main__":
    write(sys.argv[1])
