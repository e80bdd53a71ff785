"""PyFlink's Table API."""

from tailrace.common.row import Row, RowKind
from tailrace.table.changelog_mode import ChangelogMode
from tailrace.table.environment_settings import EnvironmentSettings
from tailrace.table.explain_detail import ExplainDetail
from tailrace.table.expression import Expression
from tailrace.table.resolved_schema import ResolvedSchema
from tailrace.table.result_kind import ResultKind
from tailrace.table.schema import Schema
from tailrace.table.sql_dialect import SqlDialect
from tailrace.table.statement_set import StatementSet
from tailrace.table.table import GroupedTable, GroupWindowedTable, OverWindowedTable, Table, WindowGroupedTable
from tailrace.table.table_config import TableConfig
from tailrace.table.table_descriptor import FormatDescriptor, TableDescriptor
from tailrace.table.table_environment import StreamTableEnvironment, TableEnvironment
from tailrace.table.table_pipeline import TablePipeline
from tailrace.table.table_result import TableResult
from tailrace.table.table_schema import TableSchema
from tailrace.table.types import DataTypes

__all__ = [
    "ChangelogMode",
    "DataTypes",
    "EnvironmentSettings",
    "ExplainDetail",
    "Expression",
    "FormatDescriptor",
    "GroupWindowedTable",
    "GroupedTable",
    "OverWindowedTable",
    "ResolvedSchema",
    "ResultKind",
    "Row",
    "RowKind",
    "Schema",
    "SqlDialect",
    "StatementSet",
    "StreamTableEnvironment",
    "Table",
    "TableConfig",
    "TableDescriptor",
    "TableEnvironment",
    "TablePipeline",
    "TableResult",
    "TableSchema",
    "WindowGroupedTable",
]
