"""Give a stream a Schema: record timestamps as metadata, source watermarks, computed time columns."""

from tailrace.common import Duration, Row, Types, WatermarkStrategy
from tailrace.common.watermark_strategy import TimestampAssigner
from tailrace.datastream import StreamExecutionEnvironment
from tailrace.table import DataTypes, Schema, StreamTableEnvironment
from tailrace.table.expressions import source_watermark

READINGS = [Row("oven", 180, 1000), Row("oven", 190, 6000), Row("oven", 185, 4500), Row("oven", 210, 11000)]


class ReadingTime(TimestampAssigner):
    def extract_timestamp(self, value, record_timestamp):
        return value["ms"]


def main():
    env = StreamExecutionEnvironment.get_execution_environment()
    env.set_parallelism(1)
    t_env = StreamTableEnvironment.create(env)
    readings = env.from_collection(
        READINGS, Types.ROW_NAMED(["sensor", "degrees", "ms"], [Types.STRING(), Types.INT(), Types.LONG()])
    ).assign_timestamps_and_watermarks(
        WatermarkStrategy.for_bounded_out_of_orderness(Duration.of_seconds(2)).with_timestamp_assigner(ReadingTime())
    )

    schemas = {
        "inherited": Schema.new_builder()
        .column_by_metadata("rowtime", "TIMESTAMP_LTZ(3)")
        .watermark("rowtime", "SOURCE_WATERMARK()"),
        "renamed": Schema.new_builder()
        .column_by_metadata("et", DataTypes.TIMESTAMP_LTZ(3), "rowtime")
        .watermark("et", source_watermark()),
        "computed": Schema.new_builder()
        .column_by_expression("et", "TO_TIMESTAMP_LTZ(ms, 3)")
        .column_by_expression("pt", "PROCTIME()")
        .watermark("et", "et - INTERVAL '3' SECOND"),
    }
    for name, builder in schemas.items():
        table = t_env.from_data_stream(readings, builder.build())
        print(name, flush=True)
        table.print_schema()
        t_env.create_temporary_view(name, table)
        time_column = "rowtime" if name == "inherited" else "et"
        t_env.execute_sql(f"""
            SELECT window_start, window_time, COUNT(*) AS readings, MAX(degrees) AS peak
            FROM TABLE(TUMBLE(TABLE {name}, DESCRIPTOR({time_column}), INTERVAL '5' SECOND))
            GROUP BY window_start, window_end, window_time
        """).print()


if __name__ == "__main__":
    main()
