"""The options of a `jdbc` table."""

from __future__ import annotations

from typing import Any

from tailrace.common import datatypes as t
from tailrace.common import extras, options
from tailrace.common.config import TIME_ZONE, WORKING_FOLDER, Config
from tailrace.common.connectors import CONNECTOR_NAME
from tailrace.common.connectors._lookup import CACHE_OPTIONS
from tailrace.common.connectors.jdbc import urls
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import SqlError
from tailrace.common.options import Option
from tailrace.common.plan.tables import TableSpec

URL = Option("url", str, "", "As in 'jdbc:postgresql://localhost:5432/shop' or 'jdbc:sqlite:shop.db'.")
TABLE_NAME = Option("table-name", str, "", "The table or view in the database, as in 'orders' or 'sales.orders'.")
USERNAME = Option("username", str, "", "The user in the database.")
PASSWORD = Option("password", str, "", "That user's password.")
PATIENCE = Option(
    "connection.max-retry-timeout", options.duration_ms, 60_000, "How long a server that has gone away is waited for."
)
PARTITION_COLUMN = Option("scan.partition.column", str, "", "A column of numbers by which a scan is cut into parts.")
PARTITIONS = Option("scan.partition.num", options.integer(1, 32_768), 1, "How many parts there are.")
LOWER_BOUND = Option("scan.partition.lower-bound", options.integer(), 0, "Rows below this are not read.")
UPPER_BOUND = Option("scan.partition.upper-bound", options.integer(), 0, "Rows above this are not read.")
LOOKUP_RETRIES = Option(
    "lookup.max-retries", options.integer(0), 3, "How often a lookup is repeated after a lost connection or a conflict."
)
SINK_RETRIES = Option("sink.max-retries", options.integer(0), 3, "The same for a write.")
MARKER_TABLE = Option(
    "sink.marker-table", str, "", "Where commits are noted. By default tailrace_commits, beside the table."
)
STATEMENT = Option(
    "sink.statement", str, "", "In place of 'table-name': SQL that is run for each row, with a ? for each column."
)
_WITHOUT_EFFECT: list[Option[Any]] = [
    Option(name, parse, None, "Accepted, and without effect.")
    for name, parse in {
        "driver": str,
        "compatible-mode": str,
        "filter.handling.policy": options.one_of("always", "never"),
        "scan.auto-commit": options.boolean,
        "scan.fetch-size": options.integer(),
        "sink.buffer-flush.interval": options.duration_ms,
        "sink.buffer-flush.max-rows": options.integer(0),
        "sink.parallelism": options.integer(1),
    }.items()
]
PARTITIONING: list[Option[Any]] = [PARTITION_COLUMN, PARTITIONS, LOWER_BOUND, UPPER_BOUND]
OPTIONS: list[Option[Any]] = [
    CONNECTOR_NAME,
    URL,
    TABLE_NAME,
    USERNAME,
    PASSWORD,
    PATIENCE,
    *PARTITIONING,
    *CACHE_OPTIONS,
    LOOKUP_RETRIES,
    SINK_RETRIES,
    MARKER_TABLE,
    STATEMENT,
    *_WITHOUT_EFFECT,
]

_SCALARS = t.NUMBERS | t.TEXTS | t.BINARIES | t.TIMESTAMPS | {Kind.BOOLEAN, Kind.DATE, Kind.TIME}


class JdbcTable:
    def __init__(self, spec: TableSpec, config: Config) -> None:
        self.settings = settings = spec.options
        formerly = {option.formerly: option.name for option in OPTIONS}
        options.check({formerly.get(key, key): value for key, value in settings.items()}, OPTIONS, "The jdbc connector")
        self.spec = spec
        self.zone = TIME_ZONE.read(config)
        self.statement = STATEMENT.read(settings)
        self.name = "" if self.statement else TABLE_NAME.require(settings)
        self.marker_table = MARKER_TABLE.read(settings)
        self.patience_s = PATIENCE.read(settings) / 1000
        self.address = urls.address_of(
            URL.require(settings), USERNAME.read(settings), PASSWORD.read(settings), WORKING_FOLDER.read(config)
        )
        if isinstance(self.address, urls.PostgresServer):
            extras.require("postgres", "A jdbc:postgresql: URL")
        for column in spec.columns:
            self._check_type(column.name, column.type)

    def __str__(self) -> str:
        return f"{self.name} in {self.address}" if self.name else str(self.address)

    def _check_type(self, name: str, declared: DataType) -> None:
        has_arrays = isinstance(self.address, urls.PostgresServer)
        scalar = declared.children[0] if declared.kind is Kind.ARRAY and has_arrays else declared
        cause = f"The column `{name}` is {declared.bare()}, which {self.address} cannot hold."
        if scalar.kind not in _SCALARS:
            raise SqlError(cause, "Declare it as STRING, and convert it in the query.")
        if scalar.kind in t.TIMESTAMPS and scalar.precision > 6:
            raise SqlError(cause, "Declare it with a precision of at most 6.")
