"""The jobs that test_chaos.py disturbs: python chaos_job.py KIND OUTPUT SECONDS.

Each writes the same rows on every run.
"""

import sys

from tailrace.common import Encoder, Types
from tailrace.datastream import KeyedProcessFunction, StreamExecutionEnvironment
from tailrace.datastream.connectors.file_system import FileSink
from tailrace.datastream.state import ValueStateDescriptor
from tailrace.table import StreamTableEnvironment

ROWS_PER_SECOND = 5000
QUERIES = {
    "window": """
        SELECT k, CAST(window_end AS STRING), SUM(n) + COUNT(DISTINCT MOD(n, 7))
        FROM HOP(TABLE events, DESCRIPTOR(ts), INTERVAL '0.2' SECOND, INTERVAL '0.6' SECOND)
        GROUP BY k, window_start, window_end""",
    "join": """
        SELECT a.k, CAST(a.n AS STRING), b.n FROM events a LEFT JOIN (SELECT * FROM events WHERE MOD(n, 3) = 0) b
        ON a.k = b.k AND b.ts BETWEEN a.ts + INTERVAL '0.001' SECOND AND a.ts + INTERVAL '0.1' SECOND""",
    "top-n": """
        SELECT k, CAST(place AS STRING), n FROM (
          SELECT *,
            ROW_NUMBER() OVER (PARTITION BY window_start, window_end, k ORDER BY MOD(n * 7919, 1009), n) AS place
          FROM TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '0.5' SECOND)) WHERE place <= 3""",
}


class SumUpToTimer(KeyedProcessFunction):
    """Emits each second's total when its timer fires."""

    def open(self, runtime_context):
        self.totals = runtime_context.get_state(ValueStateDescriptor("totals", Types.PICKLED_BYTE_ARRAY()))

    def process_element(self, row, ctx):
        totals, due = self.totals.value() or {}, row[1] // 1000 * 1000 + 1000
        self.totals.update(totals | {due: totals.get(due, 0) + row[1]})
        ctx.timer_service().register_event_time_timer(due)

    def on_timer(self, timestamp, ctx):
        totals = dict(self.totals.value())
        yield f"{ctx.get_current_key()},{timestamp},{totals.pop(timestamp)}"
        self.totals.update(totals)


def main(kind, output, seconds, speed=1):
    env = StreamExecutionEnvironment.get_execution_environment()
    env.set_parallelism(2)
    env.enable_checkpointing(30)
    tables = StreamTableEnvironment.create(env)
    tables.execute_sql(f"""
        CREATE TABLE events (
          n BIGINT, k AS MOD(n, 37), ts AS TO_TIMESTAMP_LTZ(n, 3), WATERMARK FOR ts AS ts - INTERVAL '0.001' SECOND)
        WITH ('connector' = 'datagen', 'rows-per-second' = '{ROWS_PER_SECOND * speed}',
              'fields.n.kind' = 'sequence', 'fields.n.start' = '0',
              'fields.n.end' = '{int(float(seconds) * ROWS_PER_SECOND)}')""")
    if kind in QUERIES:
        tables.execute_sql(f"""
            CREATE TABLE results (k BIGINT, label STRING, n BIGINT)
            WITH ('connector' = 'filesystem', 'path' = '{output}', 'format' = 'csv')""")
        tables.execute_sql(f"INSERT INTO results {QUERIES[kind]}").wait()
        return
    rows = tables.to_data_stream(tables.sql_query("SELECT k, n, ts FROM events"))
    totals = rows.key_by(lambda row: row[0]).process(SumUpToTimer(), Types.STRING())
    totals.sink_to(FileSink.for_row_format(output, Encoder.simple_string_encoder()).build())
    env.execute()


if __name__ == "__main__":
    main(*sys.argv[1:])
