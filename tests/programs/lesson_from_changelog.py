"""Read streams of rows that carry a RowKind as tables that change."""

from tailrace.common import Row, RowKind, Types
from tailrace.datastream import StreamExecutionEnvironment
from tailrace.table import ChangelogMode, Schema, StreamTableEnvironment
from tailrace.table.expressions import col

RETRACTING = [
    Row.of_kind(RowKind.INSERT, "bolt", 40),
    Row.of_kind(RowKind.INSERT, "nut", 15),
    Row.of_kind(RowKind.UPDATE_BEFORE, "bolt", 40),
    Row.of_kind(RowKind.UPDATE_AFTER, "bolt", 8),
    Row.of_kind(RowKind.DELETE, "nut", 15),
]
UPSERTING = [
    Row.of_kind(RowKind.INSERT, "bolt", 40),
    Row.of_kind(RowKind.UPDATE_AFTER, "nut", 15),
    Row.of_kind(RowKind.UPDATE_AFTER, "bolt", 8),
    Row.of_kind(RowKind.DELETE, "nut", 15),
]


def main():
    env = StreamExecutionEnvironment.get_execution_environment()
    env.set_parallelism(1)
    t_env = StreamTableEnvironment.create(env)
    stock_type = Types.ROW_NAMED(["part", "stock"], [Types.STRING(), Types.INT()])

    retracting = t_env.from_changelog_stream(env.from_collection(RETRACTING, stock_type))
    upserting = t_env.from_changelog_stream(
        env.from_collection(UPSERTING, stock_type),
        Schema.new_builder().column("part", "STRING NOT NULL").column("stock", "INT").primary_key("part").build(),
        ChangelogMode.upsert(),
    )
    for title, table in [("retract", retracting), ("upsert", upserting)]:
        print(title, flush=True)
        table.print_schema()
        table.execute().print()
        table.select(col("stock").sum.alias("total"), col("stock").max.alias("most")).execute().print()


if __name__ == "__main__":
    main()
