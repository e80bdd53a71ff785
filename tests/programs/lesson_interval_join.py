"""Join two streams within five seconds of each other, with each bound included or left out."""

from tailrace.common import Row, Types, WatermarkStrategy
from tailrace.common.watermark_strategy import TimestampAssigner
from tailrace.datastream import StreamExecutionEnvironment
from tailrace.table import Schema, StreamTableEnvironment

BADGES = ["1001,mara,10", "1002,ivo,20", "1003,zoe,30"]
DOORS = ["1001,early,4", "1001,lower,5", "1001,same,10", "1001,upper,15", "1001,tardy,16", "1002,inside,22"]


class Seconds(TimestampAssigner):
    def extract_timestamp(self, value, record_timestamp):
        return value["sec"] * 1000


def parse(line):
    key, label, sec = line.split(",")
    return Row(id=key, label=label, sec=int(sec))


def main():
    env = StreamExecutionEnvironment.get_execution_environment()
    env.set_parallelism(1)
    t_env = StreamTableEnvironment.create(env)
    for name, lines in [("badges", BADGES), ("doors", DOORS)]:
        stream = (
            env.from_collection(lines, Types.STRING())
            .map(parse, Types.ROW_NAMED(["id", "label", "sec"], [Types.STRING(), Types.STRING(), Types.LONG()]))
            .assign_timestamps_and_watermarks(
                WatermarkStrategy.for_monotonous_timestamps().with_timestamp_assigner(Seconds())
            )
        )
        schema = (
            Schema.new_builder()
            .column_by_metadata("rowtime", "TIMESTAMP_LTZ(3)")
            .watermark("rowtime", "SOURCE_WATERMARK()")
            .build()
        )
        t_env.create_temporary_view(name, stream, schema)

    for title, lower, upper in [
        ("[-5, 5]", ">=", "<="),
        ("(-5, 5]", ">", "<="),
        ("[-5, 5)", ">=", "<"),
        ("(-5, 5)", ">", "<"),
    ]:
        result = t_env.execute_sql(f"""
            SELECT b.id, d.sec - b.sec AS gap, b.label, d.label
            FROM badges b JOIN doors d ON b.id = d.id
             AND d.rowtime {lower} b.rowtime - INTERVAL '5' SECOND
             AND d.rowtime {upper} b.rowtime + INTERVAL '5' SECOND
        """)
        print(title)
        with result.collect() as rows:
            for row in sorted(tuple(row) for row in rows):
                print(" ", row)


if __name__ == "__main__":
    main()
