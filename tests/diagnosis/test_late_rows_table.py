"""'scan.late-rows.table': no row is lost, and the job's own results do not change."""

import json
import random

import pytest

from tailrace.common.errors import SqlError
from tailrace.common.messages import LATE_ROWS
from tests.support.in_process import stop_after
from tests.support.watching import NOON, TOPICS, watch

OPTION = ", 'scan.late-rows.table' = 'late'"
COLUMNS = "id INT, k INT, ms BIGINT, note STRING"
TIME = "ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts - INTERVAL '2' SECOND"
TUMBLE = "TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '10' SECOND)"
HOP = "HOP(TABLE events, DESCRIPTOR(ts), INTERVAL '4' SECOND, INTERVAL '8' SECOND)"
COUNT = f"SELECT SUM(id), COUNT(*) FROM {TUMBLE} GROUP BY k, window_start, window_end"


def tables(folder, option=OPTION, late=COLUMNS):
    return f"""
        CREATE TABLE events ({COLUMNS}, {TIME}) WITH
          ('connector' = 'filesystem', 'path' = '{folder}/in', 'format' = 'csv'{option});
        CREATE TABLE late ({late}) WITH ('connector' = 'filesystem', 'path' = '{folder}/late', 'format' = 'json');
        CREATE TABLE sums (ids INT, n BIGINT) WITH
          ('connector' = 'filesystem', 'path' = '{folder}/sums', 'format' = 'json');
    """


def written(folder):
    return [json.loads(line) for path in folder.glob("part-*") for line in path.read_text().splitlines()]


@pytest.fixture
def events(tmp_path):
    draw = random.Random(1)
    rows = [(id, id % 3, NOON + 500 * id - draw.choice([0, 0, 3_000, 7_000, 15_000]), f"n{id}") for id in range(120)]
    (tmp_path / "in").mkdir()
    for file in range(2):
        (tmp_path / f"in/{file}.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows[file::2]))
    return [dict(zip(("id", "k", "ms", "note"), row, strict=True)) for row in rows]


def test_each_row_is_in_its_window_or_whole_in_the_late_table(monkeypatch, tmp_path, events):
    plain = watch(monkeypatch, tables(tmp_path, "") + COUNT, block_bytes=200)
    kept = watch(monkeypatch, tables(tmp_path) + COUNT, block_bytes=200)
    late = written(tmp_path / "late")
    assert kept.rows() == plain.rows()
    assert late and all(row in events for row in late)
    assert sum(count for _, count in kept.rows()) + len(late) == len(events)
    assert sum(ids for ids, _ in kept.rows()) + sum(row["id"] for row in late) == sum(range(len(events)))
    assert kept.job.ended.summary.rows_by_sink == plain.job.ended.summary.rows_by_sink
    assert "Late rows are written to `late`." in kept.report.findings[0].text


@pytest.mark.parametrize(
    ("query", "exact"),
    [
        (f"SELECT ARRAY_AGG(id) FROM {HOP} GROUP BY window_start, window_end", True),
        ("SELECT ARRAY_AGG(id) FROM events GROUP BY k, SESSION(ts, INTERVAL '1' SECOND)", False),
        ("SELECT id, COUNT(*) OVER (PARTITION BY k ORDER BY ts) FROM events", True),
        ("SELECT id FROM events ORDER BY ts", False),
        (
            f"""SELECT id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY id) AS n
                FROM {TUMBLE}) WHERE n <= 1000""",
            True,
        ),
        ("SELECT i FROM events MATCH_RECOGNIZE (ORDER BY ts MEASURES A.id AS i PATTERN (A) DEFINE A AS TRUE)", True),
    ],
    ids=["hop", "session", "over", "sort", "window top-n", "match"],
)
def test_whatever_an_operator_drops_is_in_the_late_table(monkeypatch, tmp_path, events, query, exact):
    watched = watch(monkeypatch, tables(tmp_path) + query)
    used = {id for first, *_ in watched.rows() for id in (first if isinstance(first, list) else [first])}
    late = [row["id"] for row in written(tmp_path / "late")]
    assert watched.job.ended.summary.counters[LATE_ROWS] == len(events) - len(used) > 0
    assert used | set(late) == set(range(len(events)))
    assert not exact or len(used) + len(late) == len(events)


@pytest.mark.parametrize(
    "query",
    [
        f"SELECT a.id FROM {TUMBLE} a JOIN {TUMBLE} b USING (id, window_start, window_end)",
        "SELECT a.id FROM events a JOIN events b ON a.id = b.id AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' SECOND",
    ],
    ids=["window", "interval"],
)
def test_a_row_that_misses_its_partner_in_a_join_is_written_once(monkeypatch, tmp_path, events, query):
    paired = {id for (id,) in watch(monkeypatch, tables(tmp_path) + query, block_bytes=100).rows()}
    late = [row["id"] for row in written(tmp_path / "late")]
    assert len(paired) < len(events) and paired | set(late) == set(range(len(events)))
    assert len(set(late)) == len(late)


def test_a_row_that_is_late_only_because_its_partition_was_idle_is_kept(monkeypatch, tmp_path):
    TOPICS["events"] = [
        lambda second: [(second, 0, NOON + 1000 * second, "steady")],
        lambda second: [(100 + second, 0, NOON + second, "sleepy")] * (second in (0, 20)),
    ]
    sql = tables(tmp_path).replace(f"'filesystem', 'path' = '{tmp_path}/in', 'format' = 'csv'", "'topic'")
    watched = watch(monkeypatch, f"{sql} INSERT INTO sums {COUNT}", 23, {"table.exec.source.idle-timeout": "2 s"})
    assert [row["id"] for row in written(tmp_path / "late")] == [120]
    assert watched.job.ended.summary.counters[LATE_ROWS] == 1


def test_late_rows_are_written_once_across_a_savepoint_and_a_rescale(monkeypatch, tmp_path, events):
    sql = f"SET 'execution.checkpointing.interval' = '1 h'; {tables(tmp_path)} INSERT INTO sums {COUNT}"
    watch(monkeypatch, sql, each_round=stop_after(50, tmp_path / "saved"), block_bytes=100)
    (savepoint,), before = (tmp_path / "saved").iterdir(), len(written(tmp_path / "late"))
    watch(monkeypatch, sql, config={"execution.state-recovery.path": str(savepoint), "parallelism.default": "3"})
    late = [row["id"] for row in written(tmp_path / "late")]
    assert 0 < before < len(late)
    assert sum(late) + sum(row["ids"] for row in written(tmp_path / "sums")) == sum(range(len(events)))


def test_the_option_can_be_added_to_a_job_that_goes_on_from_a_savepoint(monkeypatch, tmp_path, events):
    insert = f"INSERT INTO sums {COUNT}"
    first = watch(
        monkeypatch, tables(tmp_path, "") + insert, each_round=stop_after(50, tmp_path / "s"), block_bytes=100
    )
    (savepoint,) = (tmp_path / "s").iterdir()
    watch(monkeypatch, tables(tmp_path) + insert, config={"execution.state-recovery.path": str(savepoint)})
    counted = sum(row["n"] for row in written(tmp_path / "sums")) + len(written(tmp_path / "late"))
    assert counted + first.job.ended.summary.counters[LATE_ROWS] == len(events)


def test_a_query_that_drops_nothing_writes_nothing(monkeypatch, tmp_path, events):
    assert len(watch(monkeypatch, tables(tmp_path) + "SELECT id FROM events").rows()) == len(events)
    assert not (tmp_path / "late").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("= 'late'", "= 'lat'", r"(?s)job.sql:3:.*cannot go to 'lat'. There is no table.*Did you mean `?late"),
        ("= 'late'", "= 'events'", "cannot take its own late rows"),
        ("= 'late'", "= ''", "cannot go to ''"),
        (f"late ({COLUMNS})", "late (id INT, k INT, ms BIGINT)", "no column `note`, which would be lost"),
        (f"late ({COLUMNS})", f"late ({COLUMNS}, why STRING)", "Nothing would fill its column `why`"),
        ("late (id INT", "late (id DATE", "`late`.`id` is DATE"),
        (", WATERMARK FOR ts AS ts - INTERVAL '2' SECOND", "", "Without a watermark, no row is late"),
        ("'format' = 'csv'", "'format' = 'debezium-json'", "They are changes"),
    ],
)
def test_a_missing_or_unfit_table_is_refused(monkeypatch, tmp_path, old, new, message):
    with pytest.raises(SqlError, match=message):
        watch(monkeypatch, tables(tmp_path).replace(old, new) + COUNT)
