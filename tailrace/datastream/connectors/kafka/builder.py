"""What the builders of Kafka's source and sink share: they gather a table's options."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Self

from tailrace.common.errors import SqlError


class OptionsBuilder:
    def __init__(self) -> None:
        self._options = {"connector": "kafka"}

    def set_bootstrap_servers(self, bootstrap_servers: str) -> Self:
        return self.set_property("bootstrap.servers", bootstrap_servers)

    def set_property(self, key: str, value: str) -> Self:
        return self._set({f"properties.{key}": str(value)})

    def set_properties(self, props: Mapping[str, str]) -> Self:
        for key, value in props.items():
            self.set_property(key, value)
        return self

    def _set(self, options: Mapping[str, str]) -> Self:
        self._options |= options
        return self

    def _built_options(self) -> dict[str, str]:
        if "properties.bootstrap.servers" not in self._options:
            raise missing("set_bootstrap_servers('localhost:9092')")
        return dict(self._options)


def missing(call: str) -> SqlError:
    return SqlError("The builder is not complete.", f"Before build(), call {call}.")
