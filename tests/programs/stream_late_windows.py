"""Total meter readings in event-time windows that accept late rows for a while and then set them aside."""

import tempfile
from pathlib import Path

from tailrace.common import Configuration, Time, Types
from tailrace.datastream import AggregateFunction, OutputTag, ProcessWindowFunction, StreamExecutionEnvironment
from tailrace.datastream.window import EventTimeSessionWindows, SlidingEventTimeWindows, TumblingEventTimeWindows
from tailrace.table import StreamTableEnvironment

# 12000 closes the first window, 4000 corrects it, 17000 ends its grace period and 6000 comes too late.
READINGS = """\
gas,1,1000
gas,2,8000
water,4,9000
gas,8,12000
gas,16,4000
water,32,17000
gas,64,6000
gas,128,26000
"""


class Total(AggregateFunction):
    def create_accumulator(self):
        return 0

    def add(self, value, accumulator):
        return accumulator + value[1]

    def get_result(self, accumulator):
        return accumulator

    def merge(self, acc_a, acc_b):
        return acc_a + acc_b


class Describe(ProcessWindowFunction):
    def process(self, key, context, elements):
        window = context.window()
        yield f"{key} [{window.start:5}, {window.end:5}) {list(elements)}"


def reading_type():
    return Types.TUPLE([Types.STRING(), Types.INT(), Types.LONG()])


def show(title, stream):
    print(title)
    with stream.execute_and_collect() as lines:
        for line in sorted(lines):
            print(" ", line)


def main(folder):
    (folder / "readings.csv").write_text(READINGS)
    # Lateness is repeatable only if the watermark moves after every row. A table's watermark does,
    # and bundles of one row keep it from being held back.
    config = Configuration()
    config.set_string("python.fn-execution.bundle.size", "1")
    env = StreamExecutionEnvironment.get_execution_environment(config)
    env.set_parallelism(1)
    t_env = StreamTableEnvironment.create(env)
    t_env.execute_sql(f"""
        CREATE TABLE readings (meter STRING, used INT, ms BIGINT, et AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR et AS et)
        WITH ('connector' = 'filesystem', 'path' = '{folder / "readings.csv"}', 'format' = 'csv')
    """)

    def by_meter():
        rows = t_env.to_data_stream(t_env.from_path("readings"))
        return rows.map(lambda row: (row[0], row[1], row[2]), reading_type()).key_by(lambda r: r[0], Types.STRING())

    # The tag has a type object of its own: PyFlink cannot pickle one that a stream has already used.
    too_late = OutputTag("too-late", reading_type())
    totals = (
        by_meter()
        .window(TumblingEventTimeWindows.of(Time.seconds(10)))
        .allowed_lateness(5000)
        .side_output_late_data(too_late)
        .aggregate(Total(), Describe(), Types.INT(), Types.STRING())
    )
    show("tumbling", totals.union(totals.get_side_output(too_late).map(lambda r: f"too late: {r}", Types.STRING())))

    sliding = by_meter().window(SlidingEventTimeWindows.of(Time.seconds(20), Time.seconds(10)))
    show("sliding", sliding.aggregate(Total(), Describe(), Types.INT(), Types.STRING()))

    sessions = by_meter().window(EventTimeSessionWindows.with_gap(Time.seconds(7)))
    show("session", sessions.aggregate(Total(), Describe(), Types.INT(), Types.STRING()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as tmp:
        main(Path(tmp))
