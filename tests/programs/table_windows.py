"""Summarise bike rides with tumbling, sliding, session and over windows."""

import tempfile
from pathlib import Path

from tailrace.table import EnvironmentSettings, TableEnvironment
from tailrace.table.expressions import CURRENT_RANGE, UNBOUNDED_RANGE, col, lit, row_interval
from tailrace.table.window import Over, Session, Slide, Tumble

RIDES = """\
dock,3,2024-05-01 09:00:00
park,5,2024-05-01 09:02:00
dock,4,2024-05-01 09:07:00
dock,2,2024-05-01 09:04:00
dock,9,2024-05-01 09:10:00
park,1,2024-05-01 09:19:59
dock,6,2024-05-01 09:31:00
"""


def show(title, table):
    print(title)
    with table.execute().collect() as rows:
        for row in sorted(tuple(row) for row in rows):
            print(" ", *row, sep=" | ")


def main(folder):
    (folder / "rides.csv").write_text(RIDES)
    t_env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
    t_env.get_config().set("parallelism.default", "1")
    t_env.execute_sql(f"""
        CREATE TABLE rides (station STRING, km INT, began TIMESTAMP(3), WATERMARK FOR began AS began - INTERVAL '5' MINUTE)
        WITH ('connector' = 'filesystem', 'path' = '{folder / "rides.csv"}', 'format' = 'csv')
    """)
    rides = t_env.from_path("rides")
    station, km, began, w = col("station"), col("km"), col("began"), col("w")

    for title, window in [
        ("tumble", Tumble.over(lit(10).minutes)),
        ("slide", Slide.over(lit(20).minutes).every(lit(10).minutes)),
        ("session", Session.with_gap(lit(5).minutes)),
    ]:
        grouped = rides.window(window.on(began).alias("w")).group_by(w, station)
        show(title, grouped.select(station, w.start, w.end, km.count, km.sum))

    by_station = Over.partition_by(station).order_by(began)
    for title, window in [
        ("running total", by_station.preceding(UNBOUNDED_RANGE).following(CURRENT_RANGE)),
        ("this ride and the one before", by_station.preceding(row_interval(1))),
        ("last six minutes", by_station.preceding(lit(6).minutes)),
    ]:
        show(title, rides.over_window(window.alias("w")).select(station, began, km.sum.over(w), km.max.over(w)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as tmp:
        main(Path(tmp))
