"""Time crosses the border between tables and streams."""

from tailrace.common import Types
from tailrace.common import datatypes as t
from tailrace.common.plan.node import Field, Time
from tailrace.datastream.tables import node_of, stream_of
from tailrace.datastream.window import TumblingEventTimeWindows
from tailrace.jobmanager.sql import parse_statement
from tests.support.stream_simulation import new_env, results, timed_source


def totals_of_files(folder, *files):
    for number, times in enumerate(files):
        (folder / f"{number}.csv").write_text("".join(f"{time}\n" for time in times))
    env = new_env()
    session = env._program.session
    session.execute(
        parse_statement(f"""
            CREATE TABLE times (ms BIGINT, et AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR et AS et)
            WITH ('connector' = 'filesystem', 'path' = '{folder}', 'format' = 'csv')
        """)
    )
    node = session.binder().query(parse_statement("SELECT * FROM times"))
    stream = stream_of(env, node, Types.LONG(), "Times", columns=(0,), rowtime=1)
    return results(stream.window_all(TumblingEventTimeWindows.of(10)).allowed_lateness(5).sum())


def test_a_tables_watermark_moves_after_each_row(tmp_path):
    assert totals_of_files(tmp_path, [1, 12, 2, 17, 4, 30]) == [1, 3, 29, 30]


def test_a_file_that_is_ahead_makes_no_row_of_another_late(tmp_path):
    assert totals_of_files(tmp_path, [1, 20, 40], [2, 21, 41]) == [3, 41, 81]


def test_timestamps_and_watermarks_survive_the_way_through_columns():
    env = new_env()
    records = timed_source(env, [(5,), (9,), (7,)], seed=0).map(lambda it: it[0], Types.INT())
    fields = [Field("f0", t.INT), Field("rowtime", t.timestamp_ltz(), Time.ROWTIME)]
    node = node_of(records, fields, "Columns", with_times=True)
    back = stream_of(env, node, Types.INT(), "Records", columns=(0,), rowtime=1)
    seen = back.process(lambda value, ctx: [(value, ctx.timestamp(), ctx.current_watermark())])
    assert results(seen) == [(5, 5, -(2**63)), (9, 9, 5), (7, 7, 9)]
