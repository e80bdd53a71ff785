"""Working out a table for a file. The file is read by the connector itself, so a job reads the same records."""

from __future__ import annotations

import re

import pyarrow as pa

from tailrace.cli.inference.csv_files import describe_csv
from tailrace.cli.inference.draft import Column, Draft
from tailrace.cli.inference.json_files import describe_json
from tailrace.common import datatypes as t
from tailrace.common import storage
from tailrace.common.connectors.filesystem import packing
from tailrace.common.connectors.filesystem.content import Content
from tailrace.common.errors import DataError
from tailrace.common.formats import BadRecord, Head
from tailrace.common.storage import Location

_LINES_SEARCHED = 100


def create_table(
    file: str, name: str | None, format_name: str | None, header: bool | None, charset: str | None, rows: int | None
) -> str:
    path = storage.at(file)
    options = {"connector": "filesystem", "path": str(path), "format": ""} | ({"charset": charset} if charset else {})
    draft = Draft(name or re.sub(r"\W+", "_", path.name.partition(".")[0]) or "data", options, rows)
    try:
        head = _head(path, packing.Packing("auto", packing.CHARSET.read(options) if charset else ""))
        options["format"] = format_name or _format_of(path.name, head.text)
        if options["format"] == "parquet":
            _describe_parquet(draft, path)
        elif options["format"] == "json":
            describe_json(draft)
        else:
            describe_csv(draft, head, header)
    except BadRecord as bad:
        raise DataError(_for_the_command(f"{path}:{bad.line}: {bad.cause}\n  {bad.fix}")) from None
    except DataError as error:
        raise DataError(_for_the_command(str(error))) from None
    except (OSError, pa.ArrowException) as error:
        raise DataError(f"{path}: The file cannot be read: {getattr(error, 'strerror', None) or error}.") from None
    return draft.statement()


def _head(path: Location, packed: packing.Packing) -> Head:
    content = Content(path, packed)
    head = next(head for _, head in content.heads() if head.longest or head.text.count(b"\n") > _LINES_SEARCHED)
    content.close()
    return head


def _format_of(name: str, text: bytes) -> str:
    if text.startswith(b"PAR1\x15"):
        return "parquet"
    if re.search(r"\.(json|jsonl|ndjson)(\.\w+)?$", name, re.IGNORECASE):
        return "json"
    return "json" if re.match(rb'\s*(\{\s*["}]|\[\s*[{\]])', text) else "csv"


def _describe_parquet(draft: Draft, path: Location) -> None:
    import pyarrow.parquet as pq

    from tailrace.common.formats.parquet.types import sql_type_of

    with path.open(read_ahead=False) as file:
        for field in pq.read_schema(file):
            sql_type = sql_type_of(field.type)
            if sql_type is None or (sql_type.kind is t.Kind.DECIMAL and sql_type.precision > t.MAX_DECIMAL_DIGITS):
                draft.notes.append(f"The column {field.name!r} is left out: SQL has no type for it.")
            elif draft.can_name(field.name):
                draft.columns.append(Column(field.name, t.STRING if sql_type == t.NULL else sql_type))


def _for_the_command(message: str) -> str:
    return message.replace(f"Set '{packing.CHARSET.name}'", "Set --charset")
