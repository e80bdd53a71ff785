from __future__ import annotations

from tailrace.client.session import Session
from tailrace.jobmanager.binder.scope import binds_query
from tailrace.jobmanager.planner.explain import explain
from tailrace.jobmanager.sql import parse_statement
from tailrace.table.environment_settings import EnvironmentSettings
from tailrace.table.statement_set import StatementSet
from tailrace.table.table import Table
from tailrace.table.table_config import TableConfig
from tailrace.table.table_result import TableResult


class TableEnvironment:
    """A catalog and a configuration. Its jobs run on a cluster that starts with the first, and ends with the program.

    >>> env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
    >>> list(env.execute_sql("SELECT 6 * 7").collect())
    [<Row(42)>]
    """

    def __init__(self, settings: EnvironmentSettings) -> None:
        self._session = Session()
        self._session.config.update(settings.config)

    @staticmethod
    def create(environment_settings: EnvironmentSettings) -> TableEnvironment:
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
        return Table(self._session, self._session.binder().query(statement))

    def explain_sql(self, stmt: str) -> str:
        statement = parse_statement(stmt)
        if statement.kind not in (*binds_query.by_key, "insert", "statement_set"):
            raise statement.error("Only a query or an INSERT can be explained.")
        return explain(self._session.plan(statement))

    def create_statement_set(self) -> StatementSet:
        return StatementSet(self._session)
