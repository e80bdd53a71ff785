"""Tables in PostgreSQL and SQLite, under the URLs and options of Flink's JDBC connector."""

from tailrace.common.connectors import Connector
from tailrace.common.connectors.jdbc.settings import OPTIONS
from tailrace.common.connectors.jdbc.sink import JdbcSink
from tailrace.common.connectors.jdbc.source import JdbcSource

CONNECTOR = Connector("A table in PostgreSQL or SQLite: scans, lookups and writes.", OPTIONS, JdbcSource, JdbcSink)
