"""Options as PyFlink programs set them."""

from __future__ import annotations

import base64
from collections.abc import Callable, Mapping
from typing import Any, Self, TypeVar

from tailrace.common import options

_Value = TypeVar("_Value")


class Configuration:
    """Keys and their values, all held as text."""

    def __init__(self, other: Configuration | None = None) -> None:
        self._values: dict[str, str] = other.to_dict() if other else {}

    @classmethod
    def from_dict(cls, map: Mapping[str, str]) -> Self:
        configuration = cls()
        for key, value in map.items():
            configuration.set_string(key, value)
        return configuration

    @classmethod
    def view_of(cls, values: dict[str, str]) -> Self:
        """One that reads and writes `values` themselves."""
        configuration = cls()
        configuration._values = values
        return configuration

    def set_string(self, key: str, value: str) -> Self:
        self._values[key] = str(value)
        return self

    def set_integer(self, key: str, value: int) -> Self:
        return self.set_string(key, str(value))

    def set_float(self, key: str, value: float) -> Self:
        return self.set_string(key, str(value))

    def set_boolean(self, key: str, value: bool) -> Self:
        return self.set_string(key, str(value).lower())

    def set_bytearray(self, key: str, value: bytearray) -> Self:
        return self.set_string(key, base64.b64encode(value).decode())

    def get_string(self, key: str, default_value: str) -> str:
        return self._get(key, str, default_value)

    def get_integer(self, key: str, default_value: int) -> int:
        return self._get(key, options.integer(), default_value)

    def get_float(self, key: str, default_value: float) -> float:
        return self._get(key, float, default_value)

    def get_boolean(self, key: str, default_value: bool) -> bool:
        return self._get(key, options.boolean, default_value)

    def get_bytearray(self, key: str, default_value: bytearray) -> bytearray:
        return self._get(key, lambda text: bytearray(base64.b64decode(text)), default_value)

    def key_set(self) -> set[str]:
        return set(self._values)

    def contains_key(self, key: str) -> bool:
        return key in self._values

    def remove_config(self, key: str) -> bool:
        return self._values.pop(key, None) is not None

    def add_all(self, other: Configuration, prefix: str | None = None) -> Self:
        self._values.update({(prefix or "") + key: value for key, value in other.to_dict().items()})
        return self

    def add_all_to_dict(self, target_dict: dict[str, Any]) -> None:
        target_dict.update(self._values)

    def to_dict(self) -> dict[str, str]:
        return dict(self._values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Configuration) and self._values == other._values

    def __hash__(self) -> int:
        return hash(frozenset(self._values.items()))

    def __str__(self) -> str:
        return "{" + ", ".join(f"{key}={options.masked(key, value)}" for key, value in self._values.items()) + "}"

    def _get(self, key: str, parse: Callable[[str], _Value], default: _Value) -> _Value:
        return options.Option(key, parse, default, "").read(self._values)
