"""Filter a CSV file into a CSV directory whose columns have other names. No env.execute() is needed."""

import tempfile
from pathlib import Path

from tailrace.table import EnvironmentSettings, TableEnvironment
from tailrace.table.expressions import col

VISITS = """\
mara,./home,1000
ivo,./cart,2000
mara,./item?id=1,3000
mara,"./find?q=nuts,bolts",4000
mara,"./say ""hi""\",5000
"""


def print_directory(directory):
    files = list(directory.iterdir())
    print("only finished parts:", all(file.name.startswith("part-") for file in files))
    for line in sorted(line for file in files for line in file.read_text().splitlines()):
        print(line)


def main(folder):
    (folder / "visits.csv").write_text(VISITS)
    t_env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
    t_env.get_config().set("parallelism.default", "1")
    t_env.execute_sql(f"""
        CREATE TABLE visits (uid STRING, url STRING, ts BIGINT)
        WITH ('connector' = 'filesystem', 'path' = '{folder / "visits.csv"}', 'format' = 'csv')
    """)
    t_env.execute_sql(f"""
        CREATE TABLE picked (user_name STRING, url STRING, `timestamp` BIGINT)
        WITH ('connector' = 'filesystem', 'path' = '{folder / "output"}', 'format' = 'csv')
    """)

    t_env.from_path("visits").where(col("uid") == "mara").execute_insert("picked").wait()
    print_directory(folder / "output")

    # A second job adds to the directory.
    t_env.sql_query("SELECT uid, CAST(NULL AS STRING), ts FROM visits WHERE uid = 'ivo'").execute_insert(
        "picked"
    ).wait()
    print_directory(folder / "output")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as tmp:
        main(Path(tmp))
