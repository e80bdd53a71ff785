"""Scans, lookups, appends and upserts on a private PostgreSQL, against Flink's JDBC connector.

Run it from the project's folder, after tests/system/install/postgres.sh. Maven fetches Flink's jars.
Flink is given what its documentation advises: a fetch size, large batches, and rewritten inserts.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import harness

sys.path.append(str(Path(__file__).parents[2]))
from tests.support.servers.postgres import PASSWORD, USER, Postgres

JARS = [
    "org.apache.flink:flink-connector-jdbc-core:4.0.0-2.0",
    "org.apache.flink:flink-connector-jdbc-postgres:4.0.0-2.0",
    "org.postgresql:postgresql:42.7.15",
]
STORED = "id bigint, customer bigint, amount bigint, channel text, url text, ts timestamp(3), note text"
FLINK_AT_ITS_BEST = {"scan.fetch-size": 10_000, "scan.auto-commit": "false", "sink.buffer-flush.max-rows": 5_000}
PLAIN_UPSERTS = {"table.exec.sink.require-on-conflict": "false", "table.exec.sink.upsert-materialize": "NONE"}
CACHE = {"lookup.cache": "PARTIAL", "lookup.partial-cache.max-rows": 200_000}
LOOKUP = """
    INSERT INTO blackhole SELECT f.id, f.customer, f.amount, t.channel, t.url, f.ts, t.note
    FROM files AS f JOIN t FOR SYSTEM_TIME AS OF f.pt ON t.id = f.customer"""


class Data:
    """The same rows as files and as a table, and an empty table to write to."""

    def __init__(self, server: Postgres, folder: Path, name: str, count: int) -> None:
        self.server, self.name, self.count = server, name, count
        self.files = harness.write_files(harness.make_rows(count), folder / name)
        server.run(f"CREATE TABLE {name} ({STORED}, PRIMARY KEY (id))")
        with server.connect() as connection, connection.cursor().copy(f"COPY {name} FROM STDIN (FORMAT csv)") as copy:
            for path in sorted(self.files.iterdir()):
                copy.write(path.read_bytes())
        server.run(f"VACUUM ANALYZE {name}")

    def statements(self, case: str, looked_up: str) -> list[str]:
        key = ", PRIMARY KEY (id)" if case == "upsert" else ""
        output = f"{self.name}_output"
        self.server.run(f"DROP TABLE IF EXISTS {output}; CREATE TABLE {output} ({STORED}{key}); CHECKPOINT")
        name, options, insert = {
            "scan": (self.name, self._partitions(), "INSERT INTO blackhole SELECT * FROM t"),
            "lookup": (looked_up, {}, LOOKUP),
            "lookup, cached": (looked_up, CACHE, LOOKUP),
        }.get(case, (output, {}, "INSERT INTO t SELECT id, customer, amount, channel, url, ts, note FROM files"))
        login = {"url": f"{self.server.url}?reWriteBatchedInserts=true", "username": USER, "password": PASSWORD}
        database = {"connector": "jdbc", "table-name": name, **login, **FLINK_AT_ITS_BEST, **options}
        files = {"connector": "filesystem", "path": self.files, "format": "csv"}
        return [
            harness.BLACKHOLE,
            harness.table("files", files, f"{harness.COLUMNS}, pt AS PROCTIME()"),
            harness.table("t", database, harness.COLUMNS + (key and f"{key} NOT ENFORCED")),
            insert,
        ]

    def _partitions(self) -> dict[str, object]:
        bounds = {"column": "id", "num": 2, "lower-bound": 0, "upper-bound": self.count}
        return {f"scan.partition.{name}": value for name, value in bounds.items()}


def measure(server: Postgres, folder: Path, rows: int, engines: list[harness.Engine]) -> Iterator[harness.Result]:
    # Without a cache, Flink asks for each row by itself, which would take minutes at the full size.
    large, small, tiny = (Data(server, folder, f"rows_{share}", rows // share) for share in (1, 5, 40))
    cases = {"scan": large, "lookup": small, "lookup, cached": large, "append": large, "upsert": large}
    for case, data in cases.items():
        seconds = []
        for engine in engines:
            timed, warm_up = (each.statements(case, large.name) for each in (data, tiny))
            seconds.append(engine.seconds(timed, warm_up, PLAIN_UPSERTS))
            if case in ("append", "upsert"):
                assert server.run(f"SELECT count(*) FROM {data.name}_output") == [(data.count,)]
        yield harness.Result(case, data.count, *seconds)


def main() -> None:
    args = harness.parser(__doc__, rows=2_000_000).parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres(shared_buffers="1GB", max_wal_size="8GB") as server,
        harness.tailrace() as ours,
        harness.flink(args.flink_python, harness.jars(JARS) if args.flink_python else ()) as theirs,
    ):
        harness.print_table(measure(server, Path(folder), args.rows, [ours, theirs] if theirs else [ours]))


if __name__ == "__main__":
    main()
