"""Clean two order feeds, join them to customers and report on them, in streaming and in batch mode."""

from collections import Counter
from decimal import Decimal

from tailrace.common import RowKind
from tailrace.table import DataTypes, EnvironmentSettings, TableEnvironment
from tailrace.table.expressions import coalesce, col, if_then_else, lit

WEB = [
    (1, 10, " Tea ", 3, Decimal("4.50")),
    (2, 11, "coffee", 1, Decimal("12.25")),
    (2, 11, "coffee", 1, Decimal("12.25")),
    (3, 10, "MUG", 0, Decimal("8.00")),
]
SHOP = [
    (4, 12, "tea", 10, Decimal("4.25")),
    (5, 99, "Kettle", 1, Decimal("39.90")),
    (6, 11, "mug", None, Decimal("8.00")),
    (7, 10, "coffee", 2, Decimal("12.25")),
]
CUSTOMERS = [(10, "Mara", "north"), (11, "Ivo", "south"), (12, "Zoe", "north"), (13, "Ben", "west")]


def show(title, table):
    """Print what is left of a table once all its changes are applied."""
    rows = Counter()
    with table.execute().collect() as changes:
        for row in changes:
            rows[tuple(row)] += 1 if row.get_row_kind() in (RowKind.INSERT, RowKind.UPDATE_AFTER) else -1
    assert min(rows.values()) >= 0
    print(title, flush=True)
    for row in sorted(rows.elements(), key=repr):
        print(" ", row, flush=True)


def load(settings):
    t_env = TableEnvironment.create(settings)
    t_env.get_config().set("parallelism.default", "1")
    order_type = DataTypes.ROW(
        [
            DataTypes.FIELD("order_id", DataTypes.INT()),
            DataTypes.FIELD("buyer", DataTypes.BIGINT()),
            DataTypes.FIELD("item", DataTypes.STRING()),
            DataTypes.FIELD("qty", DataTypes.INT()),
            DataTypes.FIELD("price", DataTypes.DECIMAL(38, 18)),
        ]
    )
    orders = (
        t_env.from_elements(WEB, order_type)
        .distinct()
        .union_all(t_env.from_elements(SHOP, order_type))
        .filter(col("qty").is_not_null & (col("qty") > 0))
        .add_or_replace_columns(col("item").trim().lower_case.alias("item"))
        .add_columns((col("qty") * col("price").cast(DataTypes.DECIMAL(8, 2))).alias("amount"))
        .drop_columns(col("price"))
        .rename_columns(col("qty").alias("units"))
    )
    return orders, t_env.from_elements(CUSTOMERS, ["customer_id", "name", "region"])


def main():
    orders, customers = load(EnvironmentSettings.in_streaming_mode())
    orders.print_schema()
    same_customer = col("buyer") == col("customer_id")
    show(
        "orders of known customers",
        orders.join(customers, same_customer).select(
            col("order_id"), col("name"), col("item"), if_then_else(col("amount") >= 20, "large", "small")
        ),
    )
    show(
        "revenue by region",
        orders.left_outer_join(customers, same_customer)
        .add_columns(coalesce(col("region"), lit("unknown")).alias("area"))
        .group_by(col("area"))
        .select(col("area"), col("amount").sum, col("item").count.distinct, col("units").avg),
    )

    orders, customers = load(EnvironmentSettings.in_batch_mode())
    buyers, known = orders.select(col("buyer")), customers.select(col("customer_id"))
    show("every id", buyers.union(known))
    show("never bought", known.minus(buyers))
    orders.order_by(col("amount").desc).fetch(3).execute().print()


if __name__ == "__main__":
    main()
