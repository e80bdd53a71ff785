from dataclasses import dataclass

import pytest

from tailrace.common import Types
from tailrace.common.errors import SqlError
from tailrace.datastream import ProcessFunction, StreamExecutionEnvironment
from tailrace.table import Schema, StreamTableEnvironment
from tailrace.table.expressions import col, lit
from tailrace.table.window import Tumble


@dataclass
class Visit:
    user: str
    ms: int


class Times(ProcessFunction):
    def process_element(self, value, ctx):
        yield ctx.timestamp(), ctx.timer_service().current_watermark()


@pytest.fixture
def tables():
    return StreamTableEnvironment.create(StreamExecutionEnvironment.get_execution_environment().set_parallelism(1))


@pytest.fixture
def visits(tables):
    stream = tables._streams.from_collection([Visit("a", 1000), Visit("a", 7000), Visit("b", 2000)])
    schema = Schema.new_builder().column_by_expression("et", "TO_TIMESTAMP_LTZ(ms, 3)").watermark("et", "et").build()
    return tables.from_data_stream(stream, schema)


def test_a_declared_watermark_moves_after_each_row(tables, visits):
    counts = visits.window(Tumble.over(lit(5).seconds).on(col("et")).alias("w")).group_by(col("w"))
    assert [row[0] for row in counts.select(col("ms").sum).execute().collect()] == [1000, 7000]
    seen = list(tables.to_data_stream(visits).process(Times()).execute_and_collect())
    assert [time for time, _ in seen] == [1000, 7000, 2000]
    assert [watermark for _, watermark in seen[1:]] == [1000, 7000]


def test_retract_stream(tables, visits):
    tables.execute_sql("CREATE TABLE endless (n BIGINT) WITH ('connector' = 'datagen')")
    total = tables.to_retract_stream(visits.select(col("ms").max), Types.ROW([Types.LONG()]))
    assert (
        str(list(total.execute_and_collect())) == "[(True, Row(f0=1000)), (False, Row(f0=1000)), (True, Row(f0=7000))]"
    )
    tables.to_retract_stream(tables.from_path("endless"), Types.LONG())
    with pytest.raises(SqlError, match="nothing to execute"):
        tables._streams.execute()


def test_an_updating_table_needs_the_changelog_call(tables, visits):
    with pytest.raises(SqlError, match="to_changelog_stream"):
        tables.to_data_stream(visits.select(col("ms").max))


def test_a_computed_column_may_use_a_field_that_is_left_out(tables):
    schema = Schema.new_builder().column_by_expression("next", "ms + 1").column("user", "STRING").build()
    table = tables.from_data_stream(tables._streams.from_collection([Visit("a", 1)]), schema)
    assert [tuple(row) for row in table.execute().collect()] == [(2, "a")]
