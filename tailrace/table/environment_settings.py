from __future__ import annotations

from collections.abc import Mapping

from tailrace.common.config import RUNTIME_MODE


class EnvironmentSettings:
    """What a `TableEnvironment` starts with."""

    def __init__(self, config: Mapping[str, str]) -> None:
        self.config = dict(config)

    @staticmethod
    def new_instance() -> EnvironmentSettings.Builder:
        return EnvironmentSettings.Builder()

    @staticmethod
    def in_streaming_mode() -> EnvironmentSettings:
        return EnvironmentSettings.new_instance().in_streaming_mode().build()

    def is_streaming_mode(self) -> bool:
        return RUNTIME_MODE.read(self.config) != "batch"

    class Builder:
        def __init__(self) -> None:
            self._config: dict[str, str] = {}

        def in_streaming_mode(self) -> EnvironmentSettings.Builder:
            self._config[RUNTIME_MODE.name] = "streaming"
            return self

        def build(self) -> EnvironmentSettings:
            return EnvironmentSettings(self._config)
