from tailrace.common import Row, Types
from tailrace.datastream import StreamExecutionEnvironment
from tailrace.table import StreamTableEnvironment

env = StreamExecutionEnvironment.get_execution_environment().set_parallelism(1)
tables = StreamTableEnvironment.create(env)

lines = env.from_collection(["tea cake", "tea"])
words = lines.flat_map(lambda line: map(Row, line.split()), Types.ROW_NAMED(["item"], [Types.STRING()]))
tables.create_temporary_view("wishes", words)

counts = tables.sql_query("SELECT item, COUNT(*) AS n FROM wishes GROUP BY item")
tables.to_changelog_stream(counts).map(lambda row: f"{row.get_row_kind()} {row.item} {row.n}").print()
env.execute()
