"""PyFlink's Table API."""

from tailrace.common.row import Row
from tailrace.table.environment_settings import EnvironmentSettings
from tailrace.table.resolved_schema import ResolvedSchema, TableSchema
from tailrace.table.statement_set import StatementSet
from tailrace.table.table import Table
from tailrace.table.table_config import TableConfig
from tailrace.table.table_environment import TableEnvironment
from tailrace.table.table_result import ResultKind, TableResult

__all__ = [
    "EnvironmentSettings",
    "ResolvedSchema",
    "ResultKind",
    "Row",
    "StatementSet",
    "Table",
    "TableConfig",
    "TableEnvironment",
    "TableResult",
    "TableSchema",
]
