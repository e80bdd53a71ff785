"""Analyse support tickets with scalar, table, aggregate and table-aggregate functions."""

from tailrace.common import Row
from tailrace.table import (
    AggregateFunction,
    DataTypes,
    EnvironmentSettings,
    ScalarFunction,
    TableAggregateFunction,
    TableEnvironment,
)
from tailrace.table.expressions import call, col
from tailrace.table.udf import udaf, udf, udtaf, udtf

TICKETS = [
    (1, "mara@shop.test", "billing,urgent", 30),
    (2, "ivo@mail.test", "", 5),
    (3, None, "login", 12),
    (4, "zoe@shop.test", "billing", 45),
    (5, "ben@shop.test", "login,urgent", 20),
]


@udf(result_type=DataTypes.STRING())
def domain(address):
    return None if address is None else address.split("@")[1]


class Cost(ScalarFunction):
    def open(self, function_context):
        self.rate = float(function_context.get_job_parameter("rate", "0"))

    def eval(self, minutes):
        return minutes * self.rate


@udtf(result_types=[DataTypes.INT(), DataTypes.STRING()])
def each_tag(tags):
    if tags:
        yield from enumerate(tags.split(","))


class Spread(AggregateFunction):
    def create_accumulator(self):
        return []

    def accumulate(self, accumulator, minutes):
        accumulator.append(minutes)

    def retract(self, accumulator, minutes):
        accumulator.remove(minutes)

    def get_value(self, accumulator):
        return max(accumulator) - min(accumulator) if accumulator else None


class TwoLongest(TableAggregateFunction):
    def create_accumulator(self):
        return []

    def accumulate(self, accumulator, minutes):
        accumulator[:] = sorted([*accumulator, minutes], reverse=True)[:2]

    def emit_value(self, accumulator):
        for place, minutes in enumerate(accumulator, 1):
            yield Row(place, minutes)


def show_final(title, table):
    """Print the rows that remain; how many updates lead to them is up to the engine."""
    final = []
    with table.execute().collect() as changes:
        for row in changes:
            (final.append if str(row.get_row_kind()).startswith("+") else final.remove)(tuple(row))
    print(title, sorted(final, key=repr), flush=True)


def main():
    t_env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
    t_env.get_config().set("parallelism.default", "1")
    t_env.get_config().set("pipeline.global-job-parameters", "rate:1.5")
    tickets = t_env.from_elements(TICKETS, ["id", "sender", "tags", "minutes"])
    t_env.create_temporary_view("tickets", tickets)
    t_env.create_temporary_function("cost", udf(Cost(), result_type=DataTypes.DOUBLE()))
    t_env.create_temporary_function("each_tag", each_tag)
    longs = DataTypes.ARRAY(DataTypes.BIGINT())
    spread = udaf(Spread(), result_type=DataTypes.BIGINT(), accumulator_type=longs)
    two_longest = udtaf(TwoLongest(), result_type="ROW<place INT, longest BIGINT>", accumulator_type="ARRAY<BIGINT>")

    tickets.select(
        col("id"), domain(col("sender")).alias("site"), call("cost", col("minutes")).alias("cost")
    ).execute().print()
    tickets.left_outer_join_lateral(each_tag(col("tags")).alias("pos", "tag")).select(
        col("id"), col("pos"), col("tag")
    ).execute().print()
    t_env.execute_sql(
        "SELECT id, cost(minutes) AS cost FROM tickets, LATERAL TABLE(each_tag(tags)) AS t(pos, tag) WHERE tag = 'urgent'"
    ).print()

    by_site = tickets.add_columns(domain(col("sender")).alias("site")).group_by(col("site"))
    show_final("spread", by_site.select(col("site"), spread(col("minutes"))))
    show_final(
        "two longest",
        by_site.flat_aggregate(two_longest(col("minutes"))).select(col("site"), col("place"), col("longest")),
    )


if __name__ == "__main__":
    main()
