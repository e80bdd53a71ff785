"""Register a stream as a view and query it in SQL."""

from tailrace.common import Row, Types
from tailrace.datastream import StreamExecutionEnvironment
from tailrace.table import Schema, StreamTableEnvironment
from tailrace.table.expressions import col

VISITS = [Row("mara", "/home", 1000), Row("ivo", "/cart", 2000), Row("mara", "/pay", 3000)]


def main():
    env = StreamExecutionEnvironment.get_execution_environment()
    env.set_parallelism(1)
    t_env = StreamTableEnvironment.create(env)
    visits = env.from_collection(
        VISITS, Types.ROW_NAMED(["user", "url", "timestamp"], [Types.STRING(), Types.STRING(), Types.LONG()])
    )

    t_env.create_temporary_view("visits", visits)
    t_env.create_temporary_view("pages", visits, col("timestamp").alias("ts"), col("url"))
    t_env.create_temporary_view(
        "sections", visits, Schema.new_builder().column_by_expression("section", "UPPER(SUBSTRING(url, 2))").build()
    )
    print(sorted(t_env.list_temporary_views()), flush=True)
    for name in ["visits", "pages", "sections"]:
        t_env.from_path(name).print_schema()

    t_env.execute_sql("SELECT `user`, COUNT(*) AS n, MAX(`timestamp`) AS latest FROM visits GROUP BY `user`").print()
    t_env.execute_sql("SELECT * FROM pages WHERE ts > 1000").print()
    t_env.execute_sql("SELECT `user`, section FROM sections").print()

    print(t_env.drop_temporary_view("pages"), t_env.drop_temporary_view("pages"), flush=True)
    print(sorted(t_env.list_temporary_views()), flush=True)


if __name__ == "__main__":
    main()
