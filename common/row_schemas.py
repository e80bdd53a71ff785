"""Rows as JSON or CSV messages, with PyFlink's builders."""

from __future__ import annotations

from typing import Self

from tailrace.common.errors import SqlError
from tailrace.common.serialization import DeserializationSchema, SerializationSchema
from tailrace.common.typeinfo import RowTypeInfo, TypeInformation

_ISO_TIMES = {"timestamp-format.standard": "ISO-8601"}


class _Builder:
    def __init__(self, type_info: TypeInformation | None = None) -> None:
        self._type_info = type_info
        self._options: dict[str, str] = {}

    def _set(self, option: str, value: object) -> Self:
        self._options[option] = str(value)
        return self

    def _row_type(self) -> TypeInformation:
        if not isinstance(self._type_info, RowTypeInfo):
            raise SqlError(
                f"This schema needs the type of its Rows, but has {self._type_info}.",
                "Give it one such as Types.ROW_NAMED(['id', 'name'], [Types.INT(), Types.STRING()]).",
            )
        return self._type_info


class JsonRowDeserializationSchema(DeserializationSchema):
    class Builder(_Builder):
        def type_info(self, type_info: TypeInformation) -> Self:
            self._type_info = type_info
            return self

        def fail_on_missing_field(self) -> Self:
            return self._set("fail-on-missing-field", True)

        def ignore_parse_errors(self) -> Self:
            return self._set("ignore-parse-errors", True)

        def build(self) -> JsonRowDeserializationSchema:
            return JsonRowDeserializationSchema("json", _ISO_TIMES | self._options, self._row_type())

    builder = Builder


class JsonRowSerializationSchema(SerializationSchema):
    class Builder(_Builder):
        def with_type_info(self, type_info: TypeInformation) -> Self:
            self._type_info = type_info
            return self

        def build(self) -> JsonRowSerializationSchema:
            return JsonRowSerializationSchema("json", _ISO_TIMES, self._row_type())

    builder = Builder


class _CsvBuilder(_Builder):
    def set_field_delimiter(self, delimiter: str) -> Self:
        return self._set("field-delimiter", delimiter)

    def set_array_element_delimiter(self, delimiter: str) -> Self:
        return self._set("array-element-delimiter", delimiter)

    def set_quote_character(self, c: str) -> Self:
        return self._set("quote-character", c)

    def set_escape_character(self, c: str) -> Self:
        return self._set("escape-character", c)

    def set_null_literal(self, null_literal: str) -> Self:
        return self._set("null-literal", null_literal)


class CsvRowDeserializationSchema(DeserializationSchema):
    class Builder(_CsvBuilder):
        def set_allow_comments(self, allow_comments: bool) -> Self:
            return self._set("allow-comments", allow_comments)

        def set_ignore_parse_errors(self, ignore_parse_errors: bool) -> Self:
            return self._set("ignore-parse-errors", ignore_parse_errors)

        def build(self) -> CsvRowDeserializationSchema:
            return CsvRowDeserializationSchema("csv", self._options, self._row_type())


class CsvRowSerializationSchema(SerializationSchema):
    class Builder(_CsvBuilder):
        def disable_quote_character(self) -> Self:
            return self._set("disable-quote-character", True)

        def set_line_delimiter(self, delimiter: str) -> Self:
            if delimiter:
                raise SqlError("A CSV message is written without a line end.", "Remove set_line_delimiter.")
            return self

        def build(self) -> CsvRowSerializationSchema:
            return CsvRowSerializationSchema("csv", self._options, self._row_type())
