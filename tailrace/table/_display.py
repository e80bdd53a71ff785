"""Tables and results as HTML, for notebooks."""

from __future__ import annotations

import html
import time
from collections.abc import Iterable, Sequence

from tailrace.client import printing
from tailrace.client.job import Job
from tailrace.client.result_view import ResultView
from tailrace.client.session import Outcome, Session
from tailrace.common.config import RECOVERY_PATH, Config
from tailrace.common.errors import TailraceError
from tailrace.common.expressions import Call, walk
from tailrace.common.plan.node import Node, inputs_first
from tailrace.common.plan.rowwise import Calc
from tailrace.common.plan.table_api import Elements
from tailrace.common.plan.tables import Scan, Values
from tailrace.common.terminal import visible
from tailrace.common.wording import counted
from tailrace.jobmanager.planner.graph import is_bounded

_ROWS_SHOWN = 20
_BOUNDED_WAIT_S, _ENDLESS_WAIT_S = 10.0, 2.0
_MOST_BYTES, _MOST_ROWS_FOLDED = 32 * 2**20, 100_000
_NOT_FORMULAS = "tex2jax_ignore mathjax_ignore"  # Or Jupyter would typeset what stands between two dollar signs.


def table_html(session: Session, plan: Node) -> str:
    """Its first rows if they come cheap, and else its columns."""
    if not _is_cheap(plan) or RECOVERY_PATH.read(session.config):
        columns = [[field.name, field.type_text()] for field in plan.fields]
        kind = "A table" if is_bounded([plan]) else "An endless table"
        return _table(["column", "type"], columns, f"{kind}. Nothing has run: execute() gives its rows.")
    outcome = session.collect(plan)
    assert outcome.job is not None
    try:
        return _rows(outcome, outcome.job, "execute() gives them all.")
    finally:
        outcome.job.cancel()


def result_html(outcome: Outcome, config: Config) -> str:
    """It takes nothing away from a later `collect` or `print`."""
    job = outcome.job
    if job and outcome.is_query:
        return _rows(outcome, job, "collect() gives them all, and get_job_client().cancel() ends the job.")
    if job and job.ended:
        return _text(f"Job {job.id}: {job.ended.outcome}. {job.ended.error}")
    if job:
        return _text(f"Job {job.id} {'is left to the cluster' if job.detached else 'is running'}.")
    assert outcome.listing is not None
    names = [field.name for field in outcome.fields]
    if names == ["result"]:
        return _text(outcome.listing.rows[0][0])
    return _table(names, printing.texts_of(outcome.fields, config)(outcome.listing.batch()).fill_null("").rows(), "")


def _is_cheap(plan: Node) -> bool:
    """Rows of the program's own or of local files, one by one, and none of the user's code, which may do anything."""
    for node in inputs_first([plan]):
        match node.op:
            case Calc(outputs, condition):
                expressions = [*outputs, condition]
            case Scan(table, outputs=outputs, bounded=True, changes="append") if _is_local(table.options):
                expressions = list(outputs)
            case Values(rows):
                expressions = [value for row in rows for value in row]
            case Elements():
                expressions = []
            case _:
                return False
        if any(isinstance(each, Call) and each.function for each in walk(*expressions)):
            return False
    return True


def _is_local(options: Config) -> bool:
    path = options.get("path", "")
    return options["connector"] in ("filesystem", "datagen") and ("://" not in path or path.startswith("file:"))


def _rows(outcome: Outcome, job: Job, advice: str) -> str:
    try:
        whole = _read_ahead(outcome, job)
    except TailraceError as error:
        return _text(f"The job failed. {error}")
    view = ResultView(outcome.fields, job.config, _MOST_ROWS_FOLDED, outcome.updates)
    for batch in outcome.ahead:
        view.add(batch if outcome.updates else batch.slice(0, min(batch.size, _ROWS_SHOWN + 1)))
    rows = view.texts().head(_ROWS_SHOWN).fill_null(printing.NULL).rows()
    if whole:
        note = f"{len(rows)} of {view.count:,} rows." if len(rows) < view.count else f"{counted(len(rows), 'row')}."
    else:
        note = f"{counted(len(rows), 'row')} so far{', which may yet change' * outcome.updates}. {advice}"
    return _table(view.names, rows, note)


def _read_ahead(outcome: Outcome, job: Job) -> bool:
    """Takes results until there are enough to show, or the time is up. Returns whether that is all of them."""

    def is_enough() -> bool:
        if outcome.updates:
            return sum(batch.bytes_held() for batch in outcome.ahead) > _MOST_BYTES
        return sum(batch.size for batch in outcome.ahead) > _ROWS_SHOWN

    wait_s, began = _BOUNDED_WAIT_S if job.bounded else _ENDLESS_WAIT_S, time.monotonic()
    results = job.results(wait_s)
    while not is_enough():
        if (batch := next(results, None)) is None:
            return time.monotonic() - began < wait_s
        outcome.ahead.append(batch)
    return False


def _table(names: Sequence[str], rows: Iterable[Sequence[str]], note: str) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{_escaped(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(line("td", row) for row in rows)
    table = f"<table><thead>{line('th', names)}</thead><tbody>{body}</tbody></table>"
    return f'<div class="{_NOT_FORMULAS}">{table}<small>{_escaped(note)}</small></div>'


def _text(text: str) -> str:
    return f"<pre>{_escaped(text)}</pre>"


def _escaped(text: str) -> str:
    return html.escape(visible(text))
