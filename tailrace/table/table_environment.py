from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import polars as pl
import pyarrow as pa

from tailrace.client.session import Session
from tailrace.common.configuration import Configuration
from tailrace.common.typeinfo import TypeInformation
from tailrace.common.user_code import attachments
from tailrace.datastream import DataStream, StreamExecutionEnvironment
from tailrace.jobmanager.binder import late_rows
from tailrace.jobmanager.binder.catalog import TableDefinition
from tailrace.jobmanager.binder.scope import binds_query
from tailrace.jobmanager.binder.table_api import DeclaredView
from tailrace.jobmanager.sql import parse_statement
from tailrace.jobmanager.statements.objects import place_for
from tailrace.table import _elements, _from_streams, _syntax, _to_streams
from tailrace.table._catalog_calls import CatalogCalls
from tailrace.table._elements import Columns
from tailrace.table._syntax import node, refusal
from tailrace.table.changelog_mode import ChangelogMode
from tailrace.table.environment_settings import EnvironmentSettings
from tailrace.table.explain_detail import ExplainDetail
from tailrace.table.expression import Expression
from tailrace.table.expressions import col
from tailrace.table.schema import Schema
from tailrace.table.statement_set import StatementSet
from tailrace.table.table import Table
from tailrace.table.table_config import TableConfig
from tailrace.table.table_descriptor import TableDescriptor, definition_of
from tailrace.table.table_pipeline import anonymous_name
from tailrace.table.table_result import TableResult
from tailrace.table.type_classes import data_type_of

if TYPE_CHECKING:
    import pandas as pd


class TableEnvironment(CatalogCalls):
    """A catalog and a configuration. Its jobs run on a cluster that starts with the first, and ends with the program.

    >>> env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
    >>> list(env.execute_sql("SELECT 6 * 7").collect())
    [<Row(42)>]
    """

    def __init__(
        self, settings: EnvironmentSettings | Configuration, streams: StreamExecutionEnvironment | None = None
    ) -> None:
        if isinstance(settings, Configuration):
            settings = EnvironmentSettings(settings)
        if not isinstance(settings, EnvironmentSettings):
            raise refusal(f"EnvironmentSettings are wanted here, not {settings!r}.", "A builder needs its .build().")
        self._streams = streams
        self._session = Session(streams._config if streams else None)
        self.get_config().add_configuration(settings.get_configuration())
        catalog = self._session.catalog
        catalog.current_database = settings.get_built_in_database_name()
        catalog.databases = {catalog.current_database}

    @staticmethod
    def create(environment_settings: EnvironmentSettings | Configuration) -> TableEnvironment:
        return TableEnvironment(environment_settings)

    def get_config(self) -> TableConfig:
        return TableConfig(self._session.config)

    def execute_sql(self, stmt: str) -> TableResult:
        """Run one statement. A query or an INSERT returns once its job is accepted: see `TableResult.wait`."""
        return TableResult(self._session.execute(parse_statement(stmt)), self._session.config)

    def sql_query(self, query: str) -> Table:
        statement = parse_statement(query)
        if statement.kind not in binds_query.by_key:
            raise statement.error("sql_query takes only a query.", "Run other statements with execute_sql.")
        return Table(self, self._session.binder().query(statement))

    def explain_sql(self, stmt: str, *extra_details: ExplainDetail) -> str:
        statement = parse_statement(stmt)
        if statement.kind not in (*binds_query.by_key, "insert", "statement_set"):
            raise statement.error("Only a query or an INSERT can be explained.")
        return self._session.explain(self._session.plan(statement))

    def create_statement_set(self) -> StatementSet:
        return StatementSet(self)

    def from_path(self, path: str) -> Table:
        name = _syntax.path(path)
        _, found = self._session.catalog.find(name)
        declared = found if isinstance(found, TableDefinition) else getattr(found, "declared", None)
        return Table(self, self._session.binder().query(node("whole_table", name)), declared)

    def from_descriptor(self, descriptor: TableDescriptor) -> Table:
        table = definition_of(descriptor)
        rows = late_rows.scan(self._session.binder(), anonymous_name(descriptor), table, node("table"))
        return Table(self, rows, table)

    def from_elements(self, elements: Iterable[Any], schema: Columns = None, verify_schema: bool = True) -> Table:
        """Of tuples, lists, Rows, dicts or objects, or of `row(...)` expressions. Values are always verified.

        The `schema` is a ROW type or a list of names. Without types, an int is a BIGINT and a datetime an instant.
        """
        rows = list(elements)
        if not rows or not all(isinstance(row, Expression) for row in rows):
            return Table(self, _elements.of_elements(rows, schema))
        tuples = (node("row", *row.syntax.children) if row.syntax.kind == "table_row" else row.syntax for row in rows)
        table = Table(self, self._session.binder().query(node("values", *tuples)))
        fields = _elements.declared_fields(
            [f"f{at}" for at in range(len(table._node.fields))], table._node.types, schema
        )
        old = map(col, table._node.names)
        return table.select(*(next(old).cast(data_type_of(field.type)).alias(field.name) for field in fields))

    def from_arrow(self, table: pa.Table | pa.RecordBatch, schema: Columns = None) -> Table:
        """The `schema` renames or casts the columns, by position."""
        return Table(self, _elements.of_arrow(pa.table(table), schema, self._session.binder().config))

    def from_polars(self, frame: pl.DataFrame, schema: Columns = None) -> Table:
        if not isinstance(frame, pl.DataFrame):
            raise refusal(f"from_polars takes a DataFrame, not a {type(frame).__name__}.")
        return self.from_arrow(frame.to_arrow(), schema)

    def from_pandas(self, pdf: pd.DataFrame, schema: Columns = None, splits_num: int = 1) -> Table:
        """Without its index. NaN becomes NULL."""
        try:
            table = pa.Table.from_pandas(pdf, preserve_index=False)
        except (pa.ArrowException, ValueError, AttributeError) as error:
            raise refusal(f"This {type(pdf).__name__} cannot become a table.", str(error)) from None
        return self.from_arrow(table, schema)

    def create_temporary_view(
        self, view_path: str, table_or_data_stream: Table | DataStream, *fields_or_schema: Expression | Schema
    ) -> None:
        """A stream may be followed by what `from_data_stream` takes."""
        if isinstance(table := table_or_data_stream, DataStream):
            table = self._from_stream(table, fields_or_schema)
        elif fields_or_schema:
            raise refusal("Only a view of a stream takes fields or a schema.", "Use `select` or `alias` on the table.")
        self._create_view(view_path, table, True, False)

    def create_view(self, view_path: str, table: Table, ignore_if_exists: bool = False) -> None:
        self._create_view(view_path, table, False, ignore_if_exists)

    def add_python_file(self, file_path: str) -> None:
        """Let functions import this module or those in this folder, or open this other file, on any machine."""
        attachments.add_python_file(self._session.config, file_path)

    def add_python_archive(self, archive_path: str, target_dir: str | None = None) -> None:
        """Functions find its content in the folder `target_dir`, or else in one with the archive's name."""
        attachments.add_python_archive(self._session.config, archive_path, target_dir)

    def _serve_the_jvm(self, *args: object, **kwargs: object) -> None:
        """Taken for PyFlink's sake, without effect. Workers run the Python that the cluster was started with."""

    set_python_requirements = _serve_the_jvm

    def _own(self, table: Table) -> Table:
        if not isinstance(table, Table):
            raise refusal(f"A Table is wanted here, not {table!r:.80}.")
        if table._env is not self:
            raise refusal("This table belongs to another environment.")
        return table

    def _create_view(self, path: str, table: Table, temporary: bool, if_not_exists: bool) -> None:
        catalog, names = self._session.catalog, tuple(self._own(table)._node.names)
        if place := place_for(catalog, _syntax.path(path), temporary, if_not_exists):
            view = DeclaredView(table._node, catalog.current_database, names, names, declared=table._declared)
            place.store[place.path] = view

    def _from_stream(
        self,
        stream: DataStream,
        layout: tuple[Expression | Schema, ...],
        mode: ChangelogMode = ChangelogMode.INSERT_ONLY,
    ) -> Table:
        if not isinstance(stream, DataStream) or stream._env is not self._streams:
            raise refusal("This is not a stream of this environment.", "Use StreamTableEnvironment.create(env).")
        return Table(self, *_from_streams.table_of(self._session.binder(), stream, layout, mode))


class StreamTableEnvironment(TableEnvironment):
    """Its tables can be made of streams and can become streams. It shares their environment's configuration."""

    _streams: StreamExecutionEnvironment

    @staticmethod
    def create(  # type: ignore[override]
        stream_execution_environment: StreamExecutionEnvironment | None = None,
        environment_settings: EnvironmentSettings | None = None,
    ) -> StreamTableEnvironment:
        streams = stream_execution_environment or StreamExecutionEnvironment()
        if not isinstance(streams, StreamExecutionEnvironment):
            raise refusal(f"A StreamExecutionEnvironment is wanted here, not {streams!r}.")
        return StreamTableEnvironment(environment_settings or Configuration(), streams)

    def from_data_stream(self, data_stream: DataStream, *fields_or_schema: Expression | Schema) -> Table:
        """A table with a row for each record. A Schema or a list of `col` picks and names its columns.

        Event time comes from `col("t").rowtime`, or from the metadata column 'rowtime' with SOURCE_WATERMARK().
        """
        return self._from_stream(data_stream, fields_or_schema)

    def from_changelog_stream(
        self, data_stream: DataStream, schema: Schema | None = None, changelog_mode: ChangelogMode | None = None
    ) -> Table:
        """A table to which each Row is a change of its kind. Upserts need a primary key in the schema."""
        return self._from_stream(data_stream, (schema,) if schema else (), changelog_mode or ChangelogMode.ALL)

    def to_data_stream(self, table: Table) -> DataStream:
        """The Rows of a table that only appends. Its event time becomes their timestamp."""
        return self.to_changelog_stream(table, None, ChangelogMode.INSERT_ONLY)

    def to_changelog_stream(
        self, table: Table, target_schema: Schema | None = None, changelog_mode: ChangelogMode | None = None
    ) -> DataStream:
        """A Row of its kind for each change."""
        mode = changelog_mode or ChangelogMode.ALL
        return _to_streams.rows_of(self._streams, self._session, self._own(table)._node, target_schema, mode)

    def to_append_stream(self, table: Table, type_info: TypeInformation) -> DataStream:
        return _to_streams.records_of(self._streams, self._session, self._own(table)._node, type_info, False)

    def to_retract_stream(self, table: Table, type_info: TypeInformation) -> DataStream:
        """Pairs: True and a record that is added, or False and one that is taken back."""
        return _to_streams.records_of(self._streams, self._session, self._own(table)._node, type_info, True)
