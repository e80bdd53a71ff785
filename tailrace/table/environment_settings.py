from __future__ import annotations

from typing import Self

from tailrace.common.config import RUNTIME_MODE
from tailrace.common.configuration import Configuration
from tailrace.jobmanager.binder.catalog import CATALOG_NAME, DEFAULT_DATABASE
from tailrace.table._syntax import refusal

_DATABASE = "table.builtin-database-name"


class EnvironmentSettings:
    """What a `TableEnvironment` starts with."""

    def __init__(self, configuration: Configuration) -> None:
        self._configuration = Configuration(configuration)

    @staticmethod
    def new_instance() -> EnvironmentSettings.Builder:
        return EnvironmentSettings.Builder()

    @staticmethod
    def in_streaming_mode() -> EnvironmentSettings:
        return EnvironmentSettings.new_instance().in_streaming_mode().build()

    @staticmethod
    def in_batch_mode() -> EnvironmentSettings:
        """The input must be bounded, and only final rows are emitted."""
        return EnvironmentSettings.new_instance().in_batch_mode().build()

    def is_streaming_mode(self) -> bool:
        return RUNTIME_MODE.read(self._configuration.to_dict()) != "batch"

    def get_configuration(self) -> Configuration:
        return self._configuration

    def get_built_in_catalog_name(self) -> str:
        return CATALOG_NAME

    def get_built_in_database_name(self) -> str:
        return self._configuration.get_string(_DATABASE, DEFAULT_DATABASE)

    class Builder:
        def __init__(self) -> None:
            self._configuration = Configuration()

        def with_configuration(self, config: Configuration) -> Self:
            self._configuration.add_all(config)
            return self

        def in_streaming_mode(self) -> Self:
            return self._with(RUNTIME_MODE.name, "streaming")

        def in_batch_mode(self) -> Self:
            return self._with(RUNTIME_MODE.name, "batch")

        def with_built_in_database_name(self, built_in_database_name: str) -> Self:
            return self._with(_DATABASE, built_in_database_name)

        def with_built_in_catalog_name(self, built_in_catalog_name: str) -> Self:
            if built_in_catalog_name != CATALOG_NAME:
                raise refusal(f"The catalog cannot be renamed: it is always `{CATALOG_NAME}`.")
            return self

        def build(self) -> EnvironmentSettings:
            return EnvironmentSettings(self._configuration)

        def _with(self, key: str, value: str) -> Self:
            self._configuration.set_string(key, value)
            return self
