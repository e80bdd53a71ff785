"""PyFlink's Table API."""

from tailrace.common.row import Row, RowKind
from tailrace.table.changelog_mode import ChangelogMode
from tailrace.table.data_view import DataView, ListView, MapView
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
from tailrace.table.udf import (
    AggregateFunction,
    AsyncScalarFunction,
    FunctionContext,
    ScalarFunction,
    TableAggregateFunction,
    TableFunction,
)

__all__ = [
    "AggregateFunction",
    "AsyncScalarFunction",
    "ChangelogMode",
    "DataTypes",
    "DataView",
    "EnvironmentSettings",
    "ExplainDetail",
    "Expression",
    "FormatDescriptor",
    "FunctionContext",
    "GroupWindowedTable",
    "GroupedTable",
    "ListView",
    "MapView",
    "OverWindowedTable",
    "ResolvedSchema",
    "ResultKind",
    "Row",
    "RowKind",
    "ScalarFunction",
    "Schema",
    "SqlDialect",
    "StatementSet",
    "StreamTableEnvironment",
    "Table",
    "TableAggregateFunction",
    "TableConfig",
    "TableDescriptor",
    "TableEnvironment",
    "TableFunction",
    "TablePipeline",
    "TableResult",
    "TableSchema",
    "WindowGroupedTable",
]
