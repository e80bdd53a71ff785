"""Following a path in every text of a column."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.json_text import documents
from tailrace.common.json_text.path_operators import ABSENT
from tailrace.common.json_text.paths import Path

ERROR, EMPTY, NULL_DOCUMENT, SCALAR, OBJECT, ARRAY = range(6)
"""What a path finds. NULL_DOCUMENT is an error too, even in lax mode."""

# Python is quicker for a few rows. The client, which loads no kernels, folds constants one row at a time.
_FEW_ROWS = 16


def search(texts: pl.Series, path: Path) -> pl.Series:
    """Structs of an outcome, and the text of a scalar. Both are NULL for NULL."""
    plain = all(step.plain is not None for step in path.steps)
    outcomes, found = _in_columns(texts, path) if plain and len(texts) > _FEW_ROWS else _one_by_one(texts, path)
    return arrays.struct_of([arrays.from_numbers(outcomes, valid=arrays.validity(texts)), found])


def _one_by_one(texts: pl.Series, path: Path) -> tuple[arrays.Smalls, pl.Series]:
    results = [search_text(text or "", path) for text in texts]
    scalars = [text_of(found) if outcome == SCALAR else None for outcome, found in results]
    return np.array([outcome for outcome, _ in results], np.int8), pl.Series(scalars, dtype=pl.String)


def search_text(text: str, path: Path) -> tuple[int, Any]:
    """The outcome, and what was found."""
    try:
        document = documents.parse(text)
    except ValueError:
        return EMPTY if path.lax else ERROR, None
    if document is None:
        return NULL_DOCUMENT, None
    found = path.find(document, document)
    if found is None or found is ABSENT:
        return EMPTY if path.lax else ERROR, None
    return OBJECT if isinstance(found, dict) else ARRAY if isinstance(found, list) else SCALAR, found


def text_of(node: Any) -> str:
    return documents.whole_characters(node) if isinstance(node, str) else documents.dump(node)


def _in_columns(texts: pl.Series, path: Path) -> tuple[arrays.Smalls, pl.Series]:
    from tailrace.common.json_text import tokens
    from tailrace.common.json_text.fragments import Fragments

    values = Fragments.of(texts)
    null_documents = values.kinds == tokens.NULL
    for step in path.steps:
        values = values.element(step.plain) if isinstance(step.plain, int) else values.members([str(step.plain)])[0][0]
    outcomes = np.select(
        [null_documents, values.kinds == tokens.OBJECT, values.kinds == tokens.ARRAY, values.present],
        [NULL_DOCUMENT, OBJECT, ARRAY, SCALAR],
        EMPTY if path.lax else ERROR,
    )
    numbers, scalars = values.kinds == tokens.NUMBER, outcomes == SCALAR
    found = documents.usual_numbers(values.only(numbers).texts())
    return outcomes.astype(np.int8), found.fill_null(values.only(scalars & ~numbers).texts())
