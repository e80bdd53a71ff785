from __future__ import annotations

from tailrace.common.config import TIME_ZONE
from tailrace.jobmanager.statements.settings import assign


class TableConfig:
    """The options of an environment. Each statement sees them as they are when it is run."""

    def __init__(self, values: dict[str, str]) -> None:
        self._values = values

    def set(self, key: str, value: str) -> TableConfig:
        assign(self._values, key, str(value))
        return self

    def get(self, key: str, default_value: str) -> str:
        return self._values.get(key, default_value)

    def set_local_timezone(self, timezone_id: str) -> None:
        self.set(TIME_ZONE.name, timezone_id)

    def get_local_timezone(self) -> str:
        return TIME_ZONE.read(self._values).name
