"""Six PyFlink programs that spend their time in, or on the way to, Python code.

bench.py runs this text on both engines, changing only the package in the imports. Each program reads the table
`events` and returns a sample of its output, which does not depend on the order of arrival and must agree.
"""

from tailrace.common import Time, Types
from tailrace.datastream import AggregateFunction, KeyedProcessFunction
from tailrace.datastream.state import ValueStateDescriptor
from tailrace.datastream.window import TumblingEventTimeWindows
from tailrace.table import DataTypes
from tailrace.table.udf import udf

WINDOW_MS = 60_000


def create_events(tables, folder):
    tables.execute_sql(f"""
        CREATE TABLE events (
          account BIGINT, amount BIGINT, page STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND
        ) WITH ('connector' = 'filesystem', 'path' = '{folder}', 'format' = 'csv')""")


def scalar_udf(tables):
    score = udf(lambda amount, page: amount * 3 + len(page), result_type=DataTypes.BIGINT())
    tables.create_temporary_function("score", score)
    return sample(tables, "SELECT account AS k, score(amount, page) AS v FROM events")


def pandas_udf(tables):
    score = udf(lambda account, amount: amount * 3 + account % 7, result_type=DataTypes.BIGINT(), func_type="pandas")
    tables.create_temporary_function("score", score)
    return sample(tables, "SELECT account AS k, score(account, amount) AS v FROM events")


def reduce(tables):
    """The running count of an account's events is the same in any order; a running sum of amounts would not be."""
    counts = (
        events(tables)
        .map(lambda event: (event[0], 1 if event[1] % 10 else 0), output_type=pair_type())
        .filter(lambda pair: pair[1] > 0)
        .key_by(lambda pair: pair[0], key_type=Types.LONG())
        .reduce(lambda total, pair: (total[0], total[1] + pair[1]))
    )
    return sample_of_stream(tables, counts)


class Activity(KeyedProcessFunction):
    """Reports every tenth event of an account, and the end of each minute in which it had one."""

    def open(self, runtime_context):
        self.count = runtime_context.get_state(ValueStateDescriptor("count", Types.LONG()))

    def process_element(self, event, ctx):
        count = (self.count.value() or 0) + 1
        self.count.update(count)
        ctx.timer_service().register_event_time_timer((ctx.timestamp() // WINDOW_MS + 1) * WINDOW_MS)
        if count % 10 == 0:
            yield event[0], count

    def on_timer(self, timestamp, ctx):
        yield ctx.get_current_key(), timestamp


def process(tables):
    return sample_of_stream(tables, by_account(tables).process(Activity(), output_type=pair_type()))


class Mean(AggregateFunction):
    def create_accumulator(self):
        return 0, 0

    def add(self, event, accumulator):
        return accumulator[0] + 1, accumulator[1] + event[1]

    def merge(self, one, other):
        return one[0] + other[0], one[1] + other[1]

    def get_result(self, accumulator):
        return accumulator[0], accumulator[1] // accumulator[0]


def window(tables):
    windows = by_account(tables).window(TumblingEventTimeWindows.of(Time.milliseconds(WINDOW_MS)))
    return sample_of_stream(tables, windows.aggregate(Mean(), accumulator_type=pair_type(), output_type=pair_type()))


def collect(tables):
    count = total = 0
    with tables.execute_sql("SELECT account, amount, page FROM events").collect() as rows:
        for row in rows:
            count += 1
            total += row[0] + row[1] + len(row[2])
    return [count, total]


def pair_type():
    """A new one each time, since PyFlink cannot pickle a type that it has used."""
    return Types.TUPLE([Types.LONG(), Types.LONG()])


def events(tables):
    """With the table's timestamps and watermarks."""
    return tables.to_data_stream(tables.from_path("events"))


def by_account(tables):
    return events(tables).key_by(lambda event: event[0], key_type=Types.LONG())


def sample_of_stream(tables, pairs):
    tables.create_temporary_view("pairs", pairs)
    return sample(tables, "SELECT f0 AS k, f1 AS v FROM pairs", one_in=1_009)


def sample(tables, query, one_in=20_011):
    """Every row is computed, but few reach the client, or PyFlink's slow collect() would be all that is measured."""
    with tables.execute_sql(f"SELECT k, v FROM ({query}) WHERE MOD(k * 31 + v, {one_in}) = 0").collect() as rows:
        return sorted([row[0], row[1]] for row in rows)
