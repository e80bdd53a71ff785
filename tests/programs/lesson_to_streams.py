"""Turn tables into streams: append-only, retracting and upserting."""

from tailrace.common import Row, Types
from tailrace.datastream import StreamExecutionEnvironment
from tailrace.table import ChangelogMode, Schema, StreamTableEnvironment

VISITS = [Row("mara", "/home", 1000), Row("ivo", "/cart", 2000), Row("mara", "/pay", 3000), Row("mara", "/bye", 12000)]


def show(title, stream):
    print(title, flush=True)
    with stream.execute_and_collect() as rows:
        for row in rows:
            print(row.get_row_kind(), row, flush=True)


def main():
    env = StreamExecutionEnvironment.get_execution_environment()
    env.set_parallelism(1)
    t_env = StreamTableEnvironment.create(env)
    t_env.create_temporary_view(
        "visits",
        env.from_collection(
            VISITS, Types.ROW_NAMED(["who", "url", "ms"], [Types.STRING(), Types.STRING(), Types.LONG()])
        ),
        Schema.new_builder().column_by_expression("et", "TO_TIMESTAMP_LTZ(ms, 3)").watermark("et", "et").build(),
    )
    filtered = t_env.sql_query("SELECT who, url FROM visits WHERE who = 'mara'")
    counts = t_env.sql_query("SELECT who, COUNT(*) AS n FROM visits GROUP BY who")
    windowed = t_env.sql_query("""
        SELECT CAST(window_end AS STRING) AS closed, COUNT(url) AS n
        FROM TABLE(TUMBLE(TABLE visits, DESCRIPTOR(et), INTERVAL '10' SECOND))
        GROUP BY window_start, window_end
    """)

    t_env.to_data_stream(filtered).map(lambda row: f"{row.who} {row.url}", Types.STRING()).print("append")
    env.execute("print sink")

    show("a window aggregate only appends", t_env.to_data_stream(windowed))
    show("retract", t_env.to_changelog_stream(counts))
    show("upsert", t_env.to_changelog_stream(counts, Schema.new_builder().build(), ChangelogMode.upsert()))
    show(
        "an aggregate of an aggregate deletes",
        t_env.to_changelog_stream(
            t_env.sql_query(
                "SELECT n, COUNT(*) AS people FROM (SELECT COUNT(*) AS n FROM visits GROUP BY who) GROUP BY n"
            )
        ),
    )

    try:
        t_env.to_data_stream(counts)
    except Exception:
        print("to_data_stream refuses an updating table", flush=True)


if __name__ == "__main__":
    main()
