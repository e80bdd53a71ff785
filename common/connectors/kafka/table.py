"""A Kafka table, checked: its topics, and which of its columns are in the key and in the value."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from tailrace.common import extras, options
from tailrace.common.config import Config
from tailrace.common.connectors import _message_formats
from tailrace.common.connectors.kafka import settings
from tailrace.common.connectors.kafka.properties import PREFIX, Properties
from tailrace.common.errors import SqlError, suggest
from tailrace.common.formats import MessageCodec
from tailrace.common.options import Option
from tailrace.common.plan.node import Field
from tailrace.common.plan.tables import TableSpec


class Part(NamedTuple):
    """The key or the value of a message."""

    codec: MessageCodec
    changes: Literal["append", "retract", "upsert"]
    columns: list[int]


class KafkaTable:
    def __init__(self, spec: TableSpec, config: Config, upsert: bool) -> None:
        self.spec, self.options, self.upsert = spec, spec.options, upsert
        self._config = config
        self._owner = f"The {'upsert-kafka' if upsert else 'kafka'} connector"
        extras.require("kafka", self._owner)
        value_format = self._value_format()
        key_formats = [settings.KEY_FORMAT] * (upsert or settings.KEY_FORMAT.name in self.options)
        self._check_names([value_format, *key_formats])
        self.topics, self.pattern = settings.TOPIC.read(self.options), settings.PATTERN.read(self.options)
        if bool(self.topics) == bool(self.pattern):
            raise SqlError(f"{self._owner} needs either 'topic' or 'topic-pattern'.", "Give exactly one of them.")
        self.properties = Properties(self.options, config)

        keys, prefix = self._key_columns(), settings.KEY_PREFIX.read(self.options)
        all_in_value = settings.VALUE_FIELDS.read(self.options) == "ALL"
        if prefix and all_in_value:
            raise SqlError(
                "With a 'key.fields-prefix', the value cannot hold the key's columns too.",
                "Add 'value.fields-include' = 'EXCEPT_KEY'.",
            )
        self.key = self._part(settings.KEY_FORMAT, keys, prefix) if keys else None
        self.value = self._part(value_format, [at for at in range(len(spec.columns)) if all_in_value or at not in keys])
        self._check_changes()

    def includes(self, topic: str) -> bool:
        return bool(self.pattern.fullmatch(topic)) if self.pattern else topic in self.topics

    def _value_format(self) -> Option[str]:
        if settings.FORMAT.name in self.options and settings.VALUE_FORMAT.name in self.options:
            raise SqlError("'format' and 'value.format' are two names for one option.", "Give only one of them.")
        return settings.VALUE_FORMAT if self.upsert or settings.VALUE_FORMAT.name in self.options else settings.FORMAT

    def _check_names(self, format_options: Sequence[Option[str]]) -> None:
        known: list[Option[Any]] = list(settings.UPSERT_OPTIONS if self.upsert else settings.OPTIONS)
        for option in format_options:
            known += _message_formats.options_of(option, self.options)
        own = {name: value for name, value in self.options.items() if not name.startswith(PREFIX)}
        options.check(own, known, self._owner)

    def _key_columns(self) -> list[int]:
        if self.upsert:
            if not self.spec.primary_key:
                raise SqlError(
                    f"The table `{self.spec.name}` needs a primary key, which becomes the key of its messages.",
                    "Add PRIMARY KEY (...) NOT ENFORCED.",
                )
            return list(self.spec.primary_key)
        if not {settings.KEY_FORMAT.name, settings.KEY_FIELDS.name} & self.options.keys():
            return []
        settings.KEY_FORMAT.require(self.options)
        names, fields = [column.name for column in self.spec.columns], settings.KEY_FIELDS.require(self.options)
        for field in fields or [""]:
            if field not in names:
                raise SqlError(f"'key.fields' lists `{field}`, which is not a physical column.", suggest(field, names))
        return [names.index(field) for field in fields]

    def _part(self, option: Option[str], columns: list[int], prefix: str = "") -> Part:
        fields = [self.spec.columns[at] for at in columns]
        for field in fields:
            if not field.name.startswith(prefix):
                raise SqlError(f"The key's column `{field.name}` does not start with the 'key.fields-prefix'.")
        if not fields:
            raise SqlError("'value.fields-include' leaves no column for the value.", "Set it to 'ALL'.")
        fields = [Field(field.name.removeprefix(prefix), field.type) for field in fields]
        return Part(*_message_formats.fitted(option, self.options, fields, self._config), columns)

    def _check_changes(self) -> None:
        for part, which in ((self.key, "key"), (self.value if self.upsert else None, "value")):
            if part and part.changes != "append":
                raise SqlError(f"Here '{which}.format' cannot be a format for changes.", "Use one such as 'json'.")
        if self.spec.primary_key and not self.upsert and self.value.changes == "append":
            raise SqlError(
                f"The table `{self.spec.name}` has a primary key, which a topic of plain rows cannot keep unique.",
                "Remove it, or use 'connector' = 'upsert-kafka'.",
            )
