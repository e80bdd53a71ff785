"""Describe tables without DDL and feed three sinks from one JSON log in a single job."""

import tempfile
from pathlib import Path

from tailrace.table import DataTypes, EnvironmentSettings, FormatDescriptor, Schema, TableDescriptor, TableEnvironment
from tailrace.table.expressions import col

LOG = """\
{"service": "api", "status": 200, "client": {"country": "PT"}, "tags": ["web"]}
{"service": "api", "status": 503, "client": {"country": "DE"}, "tags": ["web", "retry"]}
{"service": "auth", "status": 200, "tags": []}
{"service": "auth", "status": 500, "client": {"country": "PT"}, "extra": true}
{"service": "api", "status": 404, "client": {"country": null}, "tags": ["bot"]}
"""


def main(folder):
    (folder / "log.json").write_text(LOG)
    t_env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
    t_env.get_config().set("parallelism.default", "1")
    t_env.create_temporary_table(
        "requests",
        TableDescriptor.for_connector("filesystem")
        .schema(
            Schema.new_builder()
            .column("service", DataTypes.STRING())
            .column("status", DataTypes.INT())
            .column("client", DataTypes.ROW([DataTypes.FIELD("country", DataTypes.STRING())]))
            .column("tags", DataTypes.ARRAY(DataTypes.STRING()))
            .column_by_expression("failed", col("status") >= 500)
            .build()
        )
        .option("path", str(folder / "log.json"))
        .format("json")
        .build(),
    )
    t_env.create_temporary_table(
        "archive",
        TableDescriptor.for_connector("filesystem")
        .schema(
            Schema.new_builder().column("status", "INT").column("country", "STRING").column("service", "STRING").build()
        )
        .partitioned_by("service")
        .option("path", str(folder / "out" / "archive"))
        .format(FormatDescriptor.for_format("csv").option("field-delimiter", ";").option("null-literal", "n/a").build())
        .build(),
    )
    requests = t_env.from_path("requests")
    requests.select(col("*")).print_schema()

    failures = (
        TableDescriptor.for_connector("filesystem").option("path", str(folder / "out" / "failures")).format("json")
    )
    console = TableDescriptor.for_connector("print").option("print-identifier", "requests")
    statements = t_env.create_statement_set()
    statements.add_insert(failures.build(), requests.where(col("failed")))
    statements.add_insert(
        console.build(), requests.group_by(col("service")).select(col("service"), col("status").count)
    )
    statements.add_insert_sql("INSERT INTO archive SELECT status, client.country, service FROM requests")
    statements.execute().wait()

    out = folder / "out"
    lines = [
        (file.parent.relative_to(out), line) for file in out.rglob("part-*") for line in file.read_text().splitlines()
    ]
    for directory, line in sorted(lines):
        print(directory, line)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as tmp:
        main(Path(tmp))
