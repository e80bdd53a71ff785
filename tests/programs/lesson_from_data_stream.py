"""Turn a stream into a table: as it is, or with its fields picked, reordered and renamed."""

from tailrace.common import Row, Types
from tailrace.datastream import StreamExecutionEnvironment
from tailrace.table import StreamTableEnvironment
from tailrace.table.expressions import col

VISITS = [("mara", "/home", 1000), ("ivo", "/cart", 2000), ("mara", None, 3000)]
FIELD_TYPES = [Types.STRING(), Types.STRING(), Types.LONG()]


def show(title, table):
    print(title, flush=True)
    table.execute().print()


def main():
    env = StreamExecutionEnvironment.get_execution_environment()
    env.set_parallelism(1)
    t_env = StreamTableEnvironment.create(env)
    rows = env.from_collection(
        [Row(*visit) for visit in VISITS], Types.ROW_NAMED(["user", "url", "timestamp"], FIELD_TYPES)
    )
    tuples = env.from_collection(VISITS[:2], Types.TUPLE(FIELD_TYPES))
    numbers = env.from_collection([3, 1, 2], Types.INT())

    t_env.from_data_stream(rows).print_schema()
    t_env.from_data_stream(rows, col("timestamp").alias("ts"), col("url")).print_schema()
    t_env.from_data_stream(tuples, col("who"), col("page"), col("ms")).print_schema()

    show("named rows", t_env.from_data_stream(rows))
    show("picked and reordered", t_env.from_data_stream(rows, col("timestamp"), col("url")))
    show("renamed", t_env.from_data_stream(rows, col("timestamp").alias("ts"), col("user").alias("who")))
    show("tuples", t_env.from_data_stream(tuples))
    show("tuples named by position", t_env.from_data_stream(tuples, col("who"), col("page"), col("ms")))
    show("tuples swapped", t_env.from_data_stream(tuples, col("f1"), col("f0").alias("who")))
    show("single values", t_env.from_data_stream(numbers).alias("n"))


if __name__ == "__main__":
    main()
