"""Parquet and S3, reading and writing, against Flink with its own jars for them.

    sh tests/system/install/seaweedfs.sh
    python -m benchmarks.connectors.storage --flink-python PATH

The jars are fetched with `mvn`. S3 is a SeaweedFS server on this machine, which takes its share of the cores.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.connectors import harness
from tests.support.servers.s3 import S3Server

PARQUET_JARS = [
    "org.apache.flink:flink-sql-parquet:2.3.0",
    "org.apache.hadoop:hadoop-client-api:3.3.4",
    "org.apache.hadoop:hadoop-client-runtime:3.3.4",
    "commons-logging:commons-logging:1.2",
]
S3_PLUGIN = "org.apache.flink:flink-s3-fs-hadoop:2.3.0"
FOR_FLINK = {
    "s3.path.style.access": "true",
    "s3.endpoint.region": "us-east-1",
    "s3.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
}
TWO_COLUMNS = "id, 0, amount, '', '', CAST(NULL AS TIMESTAMP(3)), ''"
# A name, then the source and the sink as (storage, format), and what is selected.
CASES = [
    ("Parquet, reading", ("local", "parquet"), None, "*"),
    ("Parquet, reading 2 of 7 columns", ("local", "parquet"), None, TWO_COLUMNS),
    ("CSV to Parquet", ("local", "csv"), ("local", "parquet"), "*"),
    ("Parquet to Parquet", ("local", "parquet"), ("local", "parquet"), "*"),
    ("CSV, reading from S3", ("s3", "csv"), None, "*"),
    ("CSV, writing to S3", ("local", "csv"), ("s3", "csv"), "*"),
    ("Parquet, reading from S3", ("s3", "parquet"), None, "*"),
    ("Parquet, writing to S3", ("local", "parquet"), ("s3", "parquet"), "*"),
]
WARM_UP_SHARE = 10


def write_inputs(count: int, folder: Path, server: S3Server) -> dict[str, str]:
    """The same files, locally and on S3."""
    rows, remote = harness.make_rows(count), server.new_folder()
    harness.write_files(rows, folder / "csv")
    (folder / "parquet").mkdir()
    for index, part in enumerate(rows.iter_slices(-(-count // 4))):
        part.write_parquet(folder / f"parquet/part-{index}", compression="snappy", use_pyarrow=True)
    for path in folder.glob("*/*"):
        server.put(f"{remote}/{path.relative_to(folder)}", path.read_bytes())
    return {"local": str(folder), "s3": remote}


def statements(case: tuple, inputs: dict[str, str], folder: Path, server: S3Server) -> list[str]:
    _, (storage, format), sink, selected = case
    source = {"connector": "filesystem", "path": f"{inputs[storage]}/{format}", "format": format}
    target = {"connector": "blackhole"}
    if sink:
        path = server.new_folder() if sink[0] == "s3" else tempfile.mkdtemp(dir=folder)
        target = {"connector": "filesystem", "path": path, "format": sink[1]}
    query = f"INSERT INTO sink SELECT {selected} FROM source"
    return [harness.table("source", source), harness.table("sink", target), query]


def measure(count: int, flink_python: str | None, folder: Path, server: S3Server) -> Iterator[harness.Result]:
    jars = []
    if flink_python:
        jars = list(harness.jars(PARQUET_JARS))
        # Unless it is told its home, PyFlink replaces the folder of plugins with its own.
        find_home = [flink_python, "-c", "import pyflink; print(pyflink.__path__[0])"]
        os.environ["FLINK_HOME"] = subprocess.check_output(find_home, text=True).strip()
        os.environ["FLINK_PLUGINS_DIR"] = str(next(harness.jars([S3_PLUGIN], "flink-plugins/s3")).parents[1])
    full = write_inputs(count, folder / "full", server)
    small = write_inputs(count // WARM_UP_SHARE, folder / "small", server)
    with harness.tailrace() as ours, harness.flink(flink_python, jars) as theirs:
        for case in CASES:
            harness.bring_into_cache(folder / ("server" if case[1][0] == "s3" else "full"))
            seconds = [
                engine.seconds(
                    statements(case, full, folder, server),
                    statements(case, small, folder, server),
                    server.options | FOR_FLINK,
                )
                for engine in filter(None, (ours, theirs))
            ]
            yield harness.Result(case[0], count, *seconds)


def main() -> None:
    args = harness.parser(__doc__, rows=4_000_000).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (data := Path(scratch, "server")).mkdir()
        server = S3Server(data)
        try:
            server.start()
            harness.print_table(measure(args.rows, args.flink_python, Path(scratch), server))
        finally:
            server.stop()


if __name__ == "__main__":
    main()
