"""How records become bytes, and back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tailrace.common.errors import SqlError
from tailrace.common.typeinfo import BYTES, TypeInformation, Types


@dataclass(frozen=True)
class Encoder:
    charset_name: str

    @staticmethod
    def simple_string_encoder(charset_name: str = "UTF-8") -> Encoder:
        """Writes each record as a line of text."""
        return Encoder(charset_name)


class _MessageSchema:
    """One of the formats that tables have, for records of a type. So whole batches are converted at once."""

    def __init__(self, format_name: str, options: Mapping[str, str], type_info: TypeInformation) -> None:
        self._format, self._options, self.type_info = format_name, dict(options), type_info

    def table_options(self, part: str) -> dict[str, str]:
        """For the "key" or the "value" of messages."""
        own = {f"{part}.{self._format}.{name}": value for name, value in self._options.items()}
        return {f"{part}.format": self._format, **own}


class SerializationSchema(_MessageSchema):
    def select(self, record: Any) -> Any:
        """What is written of a record. It has the schema's type."""
        return record


class DeserializationSchema(_MessageSchema):
    pass


class SimpleStringSchema(SerializationSchema, DeserializationSchema):
    def __init__(self, charset: str = "UTF-8") -> None:
        super().__init__("raw", {"charset": charset}, Types.STRING())


class ByteArraySchema(SerializationSchema, DeserializationSchema):
    def __init__(self) -> None:
        super().__init__("raw", {}, BYTES)


class RowFieldExtractorSchema(SerializationSchema):
    """Writes one field of a Row, which holds bytes."""

    def __init__(self, field_index: int) -> None:
        if field_index < 0:
            raise SqlError(f"Fields are counted from 0, so there is none at {field_index}.")
        super().__init__("raw", {}, BYTES)
        self._field_index = field_index

    def select(self, record: Any) -> Any:
        return record[self._field_index]
