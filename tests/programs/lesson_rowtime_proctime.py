"""Mark time attributes with .rowtime and .proctime while turning a stream into a table."""

from tailrace.common import Row, Types, WatermarkStrategy
from tailrace.common.watermark_strategy import TimestampAssigner
from tailrace.datastream import StreamExecutionEnvironment
from tailrace.table import StreamTableEnvironment
from tailrace.table.expressions import col, lit
from tailrace.table.window import Tumble

VISITS = [Row("mara", "/home", 1000), Row("ivo", "/cart", 4200), Row("mara", "/pay", 5000), Row("zoe", "/home", 12000)]


class VisitTime(TimestampAssigner):
    def extract_timestamp(self, value, record_timestamp):
        return value[2]


def show(title, table):
    print(title, flush=True)
    table.print_schema()
    table.execute().print()


def main():
    env = StreamExecutionEnvironment.get_execution_environment()
    env.set_parallelism(1)
    t_env = StreamTableEnvironment.create(env)
    visits = env.from_collection(
        VISITS, Types.ROW_NAMED(["user", "url", "timestamp"], [Types.STRING(), Types.STRING(), Types.LONG()])
    ).assign_timestamps_and_watermarks(
        WatermarkStrategy.for_monotonous_timestamps().with_timestamp_assigner(VisitTime())
    )

    appended = t_env.from_data_stream(visits, col("user"), col("url"), col("timestamp").alias("ts"), col("et").rowtime)
    show("event time appended", appended)

    replaced = t_env.from_data_stream(visits, col("user"), col("url"), col("timestamp").rowtime)
    show("event time replaces the long field", replaced)

    # The time is the record's own timestamp, so it outlives the field it was taken from.
    pairs = visits.map(lambda visit: (visit[0], visit[1]), Types.TUPLE([Types.STRING(), Types.STRING()]))
    timed_pairs = t_env.from_data_stream(pairs, col("who"), col("page"), col("ts").rowtime)
    show(
        "windows over pairs that hold no time field",
        timed_pairs.window(Tumble.over(lit(5).seconds).on(col("ts")).alias("w"))
        .group_by(col("w"))
        .select(col("w").start.alias("since"), col("page").count.alias("visits")),
    )

    arrival = t_env.from_data_stream(visits, col("user"), col("url"), col("pt").proctime)
    print("processing time appended", flush=True)
    arrival.print_schema()
    t_env.create_temporary_view("arrival", arrival)
    t_env.execute_sql("""
        SELECT `user`, url, COUNT(url) OVER (PARTITION BY `user` ORDER BY pt ROWS UNBOUNDED PRECEDING) AS nth
        FROM arrival
    """).print()


if __name__ == "__main__":
    main()
