"""Declared options, for the configuration and for the WITH clauses of tables."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from tailrace.common.errors import SqlError, suggest

_Value = TypeVar("_Value")

_MILLIS = {
    **dict.fromkeys(["", "ms", "milli", "millis", "millisecond", "milliseconds"], 1),
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1_000),
    **dict.fromkeys(["m", "min", "minute", "minutes"], 60_000),
    **dict.fromkeys(["h", "hour", "hours"], 3_600_000),
    **dict.fromkeys(["d", "day", "days"], 86_400_000),
}
_BYTES = {"": 1, "b": 1, "bytes": 1} | {
    prefix + suffix: 1024**power for power, prefix in enumerate("kmgt", 1) for suffix in ("", "b", "ib")
}
_SECRET = re.compile(
    r"password|secret|token|credential|jaas|(api|access|private|keystore)[-_.]?key|key\.pem|oauthbearer\.config"
    r"|user\.info",
    re.IGNORECASE,
)
_SECRET_PARAMETER = re.compile(r"([?&;][\w.-]*(?:password|secret|token)[\w.-]*=)[^&]*", re.IGNORECASE)
_LOGIN = re.compile(r"(://[^/:@?]*:).*(?=@)", re.DOTALL)


@dataclass(frozen=True)
class Option(Generic[_Value]):
    name: str
    parse: Callable[[str], _Value]
    """Raises ValueError with what it wants, worded to follow "It must be"."""
    default: _Value
    help: str
    formerly: str = ""
    """An older name that Flink still takes."""

    def read(self, values: Mapping[str, str]) -> _Value:
        name = self.name if self.name in values or not self.formerly else self.formerly
        if name not in values:
            return self.default
        try:
            return self.parse(values[name])
        except ValueError as wanted:
            raise SqlError(
                f"The option '{name}' cannot be '{masked(name, values[name])}'.", f"It must be {wanted}."
            ) from None

    def require(self, values: Mapping[str, str]) -> _Value:
        if self.name not in values:
            raise SqlError(f"The option '{self.name}' is missing.", f"Add it to the WITH clause. {self.help}")
        return self.read(values)


def check(values: Mapping[str, str], known: Iterable[Option[Any]], owner: str) -> None:
    """Refuse options that `owner` does not know, and values that do not parse."""
    by_name = {option.name: option for option in known}
    for name in values:
        if name not in by_name:
            raise SqlError(f"{owner} has no option '{name}'.", suggest(name, by_name))
        by_name[name].read(values)


def masked(name: str, value: str) -> str:
    """Hides a secret option, and passwords within a URL."""
    return "******" if _SECRET.search(name) else _LOGIN.sub(r"\1******", _SECRET_PARAMETER.sub(r"\1******", value))


def boolean(text: str) -> bool:
    if text.strip().lower() not in ("true", "false"):
        raise ValueError("'true' or 'false'")
    return text.strip().lower() == "true"


def integer(least: int = -(2**63), most: int = 2**63 - 1) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"\s*[+-]?[0-9]{1,19}\s*", text) or not least <= int(text) <= most:
            raise ValueError(f"a whole number from {least} to {most}")
        return int(text)

    return parse


def one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        for choice in choices:
            if choice.lower() == text.strip().lower():
                return choice
        raise ValueError(" or ".join(f"'{choice}'" for choice in choices))

    return parse


def local_path(text: str) -> str:
    path = re.sub(r"^file:(//(localhost)?)?(?=/)", "", text)
    if not path or "\0" in path or re.match(r"[a-zA-Z][a-zA-Z0-9+.-]*://", path):
        raise ValueError("a local path, such as '/data/orders' or 'file:///data/orders'")
    return path


def is_remote(path: str) -> bool:
    return path.startswith(("s3://", "s3a://", "s3p://"))


def location(text: str) -> str:
    """A local path, or one on S3."""
    if not is_remote(text):
        try:
            return local_path(text)
        except ValueError as wanted:
            raise ValueError(f"{wanted}, or one such as 's3://bucket/orders'") from None
    bucket, *names = text.partition("://")[2].rstrip("/").split("/")
    if not re.fullmatch(r"[\w.-]{1,255}", bucket, re.ASCII) or {"", ".", ".."} & {bucket, *names}:
        raise ValueError("a path such as 's3://bucket/orders', without a login, a port, '//' or '..'")
    return "/".join([f"s3://{bucket}", *names])


def absolute(path: str) -> str:
    return path if is_remote(path) else os.path.abspath(path)


def duration_ms(text: str) -> int:
    return _amount(text, _MILLIS, "a duration such as '500 ms', '10 s', '5 min', '1 h' or '2 d'")


def size_bytes(text: str) -> int:
    return _amount(text, _BYTES, "a size such as '64kb', '128mb' or '1gb'")


def _amount(text: str, units: Mapping[str, int], wanted: str) -> int:
    match = re.fullmatch(r"\s*([0-9]{1,15})\s*([a-z]*)\s*", text.lower())
    if not match or match[2] not in units or int(match[1]) * units[match[2]] >= 2**62:
        raise ValueError(wanted)
    return int(match[1]) * units[match[2]]
