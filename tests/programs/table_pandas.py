"""Take a DataFrame through vectorised functions and back into a DataFrame."""

import pandas as pd
from tailrace.table import DataTypes, EnvironmentSettings, TableEnvironment
from tailrace.table.expressions import col
from tailrace.table.udf import udaf, udf


@udf(result_type=DataTypes.DOUBLE(), func_type="pandas")
def celsius(fahrenheit):
    return ((fahrenheit - 32) / 1.8).round(1)


@udaf(result_type=DataTypes.DOUBLE(), func_type="pandas")
def median(values):
    return values.median()


def show(title, table):
    frame = table.to_pandas()
    print(title, flush=True)
    print(frame.sort_values(list(frame.columns)).to_csv(index=False), end="", flush=True)


def environment(settings):
    t_env = TableEnvironment.create(settings)
    t_env.get_config().set("parallelism.default", "1")
    return t_env


def main():
    weather = pd.DataFrame(
        {
            "city": ["Oslo", "Lima", "Oslo", "Lima", "Oslo"],
            "taken": pd.to_datetime([f"2024-01-01 {hour:02}:30" for hour in range(5)]).astype("datetime64[ns]"),
            "fahrenheit": [23.0, 77.0, 32.0, None, 41.0],
            "gusts": [7, 2, 9, 3, 4],
        }
    )

    readings = environment(EnvironmentSettings.in_streaming_mode()).from_pandas(weather)
    readings.print_schema()
    show("converted", readings.select(col("city"), col("taken"), celsius(col("fahrenheit")).alias("celsius")))
    totals = readings.group_by(col("city")).select(
        col("city"), col("gusts").sum.alias("gusts"), col("fahrenheit").count.alias("valid")
    )
    show("an updating table gives its final rows", totals)

    readings = environment(EnvironmentSettings.in_batch_mode()).from_pandas(weather, ["place", "taken", "f", "gusts"])
    show("median", readings.group_by(col("place")).select(col("place"), median(col("f")).alias("f")))
    frame = readings.drop_columns(col("taken")).to_pandas()
    print(frame.shape, frame["f"].dtype, frame["gusts"].dtype, int(frame["f"].isna().sum()), flush=True)


if __name__ == "__main__":
    main()
