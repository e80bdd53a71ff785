"""Declare event time and processing time in DDL, then window on the event time."""

import tempfile
from pathlib import Path

from tailrace.table import EnvironmentSettings, TableEnvironment

VISITS = """\
mara,/home,1000,2024-03-01 08:00:01
ivo,/cart,2500,2024-03-01 08:00:02.5
mara,/item/7,9999,2024-03-01 08:00:09.999
ivo,/pay,10000,2024-03-01 08:00:10
mara,/cart,9000,2024-03-01 08:00:09
zoe,/home,21000,2024-03-01 08:00:21
"""

TIME_COLUMNS = {
    "physical": "WATERMARK FOR seen AS seen - INTERVAL '5' SECOND",
    "from_millis": "et AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR et AS et - INTERVAL '5' SECOND",
    "from_text": "et AS TO_TIMESTAMP(FROM_UNIXTIME(ms / 1000)), WATERMARK FOR et AS et - INTERVAL '2' SECOND",
    "arrival": "pt AS PROCTIME()",
}


def main(folder):
    source = folder / "visits.csv"
    source.write_text(VISITS)
    t_env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
    t_env.get_config().set("parallelism.default", "1")

    for name, time_columns in TIME_COLUMNS.items():
        t_env.execute_sql(f"""
            CREATE TABLE {name} (`user` STRING, url STRING, ms BIGINT, seen TIMESTAMP(3), {time_columns})
            WITH ('connector' = 'filesystem', 'path' = '{source}', 'format' = 'csv')
        """)

    for name in ["physical", "from_text", "arrival"]:
        print(name, flush=True)
        t_env.from_path(name).print_schema()
    print("from_millis, as a query sees it", flush=True)
    t_env.sql_query("SELECT ms, et FROM from_millis").print_schema()

    t_env.execute_sql("DESCRIBE from_text").print()
    t_env.execute_sql("SELECT `user`, ms, et FROM from_text").print()
    for name, column in [("physical", "seen"), ("from_millis", "et")]:
        t_env.execute_sql(f"""
            SELECT window_start, window_end, COUNT(url) AS visits
            FROM TABLE(TUMBLE(TABLE {name}, DESCRIPTOR({column}), INTERVAL '10' SECOND))
            GROUP BY window_start, window_end
        """).print()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as tmp:
        main(Path(tmp))
