"""The shell's options, under the names of Flink's client."""

from tailrace.common import options
from tailrace.common.config import declare

RESULT_MODE = declare(
    "sql-client.execution.result-mode",
    options.one_of("table", "changelog", "tableau"),
    "table",
    "How `tailrace sql` shows a result at its prompt: the rows as they are now, the latest changes, or every change.",
)
MOST_ROWS = declare(
    "sql-client.execution.max-table-result.rows",
    options.integer(1),
    10_000,
    "How many rows of a result `tailrace sql` keeps for showing. Past that, the oldest are let go.",
)
WAITS_FOR_INSERTS = declare(
    "table.dml-sync",
    options.boolean,
    False,
    "Whether the prompt of `tailrace sql` waits for an INSERT. If this is not set, it waits for bounded ones only.",
)
