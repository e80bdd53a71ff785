from __future__ import annotations

import datetime
from typing import Self

from tailrace.common.config import STATE_TTL, TIME_ZONE
from tailrace.common.configuration import Configuration
from tailrace.jobmanager.statements.settings import assign
from tailrace.table._syntax import refusal
from tailrace.table.sql_dialect import SqlDialect


class TableConfig:
    """The options of an environment. Each statement sees them as they are when it is run."""

    def __init__(self, values: dict[str, str] | None = None) -> None:
        self._values = {} if values is None else values

    @staticmethod
    def get_default() -> TableConfig:
        return TableConfig()

    def set(self, key: str, value: str) -> Self:
        assign(self._values, key, str(value))
        return self

    def get(self, key: str, default_value: str) -> str:
        return self._values.get(key, default_value)

    def get_configuration(self) -> Configuration:
        """Changing it changes the environment."""
        return Configuration.view_of(self._values)

    def add_configuration(self, configuration: Configuration) -> None:
        for key, value in configuration.to_dict().items():
            self.set(key, value)

    def to_map(self) -> dict[str, str]:
        return dict(self._values)

    def set_local_timezone(self, timezone_id: str) -> None:
        self.set(TIME_ZONE.name, timezone_id)

    def get_local_timezone(self) -> str:
        return TIME_ZONE.read(self._values).name

    def set_idle_state_retention(self, duration: datetime.timedelta) -> None:
        self.set(STATE_TTL.name, f"{duration // datetime.timedelta(milliseconds=1)} ms")

    def get_idle_state_retention(self) -> datetime.timedelta:
        return datetime.timedelta(milliseconds=STATE_TTL.read(self._values))

    def set_sql_dialect(self, sql_dialect: SqlDialect) -> None:
        if sql_dialect != SqlDialect.DEFAULT:
            raise refusal("Only Flink's own dialect of SQL is supported.")

    def get_sql_dialect(self) -> SqlDialect:
        return SqlDialect.DEFAULT

    # These two options are kept, as any is, but have no effect.

    def set_python_executable(self, python_exec: str) -> None:
        self.set("python.executable", python_exec)

    def get_python_executable(self) -> str | None:
        return self._values.get("python.executable")

    def set_max_generated_code_length(self, max_generated_code_length: int) -> None:
        self.set("table.generated-code.max-length", str(max_generated_code_length))

    def get_max_generated_code_length(self) -> int:
        return self.get_configuration().get_integer("table.generated-code.max-length", 4000)
