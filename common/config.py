"""The configuration of an environment and its jobs, under Flink's names."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar

from tailrace.common import options
from tailrace.common.options import Option
from tailrace.common.zones import Zone, system_zone

Config: TypeAlias = Mapping[str, str]

_Value = TypeVar("_Value")
OPTIONS: dict[str, Option[Any]] = {}


def declare(
    name: str, parse: Callable[[str], _Value], default: _Value, help: str, formerly: str = ""
) -> Option[_Value]:
    option = OPTIONS[name] = Option(name, parse, default, help, formerly)
    return option


PARALLELISM = declare(
    "parallelism.default",
    options.integer(1, 32_768),
    min(os.cpu_count() or 1, 8),
    "How many workers run a job. By default one for each core, up to 8, and no more than a standing cluster has free.",
)
PARALLELISM_IS_DEFAULT = declare(
    "parallelism.is-default", options.boolean, False, "Set by the client: the user has chosen no parallelism."
)
SCHEDULER_MODE = declare(
    "scheduler-mode",
    options.one_of("fixed", "reactive"),
    "fixed",
    "With 'reactive', which `-p auto` sets, a job on a standing cluster grows and shrinks with the slots there are.",
)
SLOT_TIMEOUT = declare(
    "slot.request.timeout",
    options.duration_ms,
    300_000,
    "How long a new job waits for slots before it fails. A job that has run already waits without limit.",
)
KEY_GROUPS = declare(
    "pipeline.max-parallelism",
    options.integer(1, 32_768),
    128,
    "How many groups the keys are dealt into, and so the greatest parallelism.",
)
JOB_NAME = declare("pipeline.name", str, "", "The name of the job.")
RUNTIME_MODE = declare(
    "execution.runtime-mode",
    options.one_of("streaming", "batch", "automatic"),
    "streaming",
    "In batch mode the input must be bounded, and only final rows are emitted.",
)
CHECKPOINT_INTERVAL = declare(
    "execution.checkpointing.interval",
    options.duration_ms,
    0,
    "The pause between checkpoints; 10 s by default. Setting it also makes a bounded job commit at each, not only at "
    "its end, and makes a query deliver its rows at checkpoints, exactly once.",
)
CHECKPOINT_FOLDER = declare(
    "execution.checkpointing.dir",
    options.location,
    "",
    "Where each job gets a folder for its checkpoints. By default tailrace/checkpoints in the user's state directory, "
    "or on a standing cluster the job manager's --checkpoint-dir.",
)
RECOVERY_PATH = declare(
    "execution.state-recovery.path",
    options.location,
    "",
    "A savepoint or a folder of checkpoints to start from.",
    formerly="execution.savepoint.path",
)
IGNORE_UNCLAIMED = declare(
    "execution.state-recovery.ignore-unclaimed-state",
    options.boolean,
    False,
    "Drop the stored state that fits nothing in the job, where that would be refused.",
    formerly="execution.savepoint.ignore-unclaimed-state",
)
START_FRESH = declare(
    "execution.state-recovery.fresh",
    options.boolean,
    False,
    "Start over although an unfinished run of the same job has committed output.",
)
PLACE_IN_SCRIPT = declare(
    "pipeline.place-in-script",
    options.integer(0),
    0,
    "Set by the client: how many jobs it has started before this one.",
)
WORKER_MEMORY = declare(
    "taskmanager.memory.process.size",
    options.size_bytes,
    0,
    "The memory limit of each worker. By default the workers of a job share 70% of the machine's or the container's.",
)
SPILL_FOLDER = declare(
    "io.tmp.dirs",
    options.local_path,
    "",
    "Where stored rows go past the memory limit. By default the user's state directory.",
)
RESTART_STRATEGY = declare(
    "restart-strategy.type",
    options.one_of("exponential-delay", "failure-rate", "fixed-delay", "none", "off", "disable"),
    "exponential-delay",
    "By default a job is tried again with growing pauses: 3 times after an error, 6 after a crash and 30 after the "
    "loss of a connection or a machine, counted since it last got further or ran for an hour. "
    "'failure-rate' means the same here.",
    formerly="restart-strategy",
)
RESTART_ATTEMPTS = declare(
    "restart-strategy.fixed-delay.attempts", options.integer(0), 1, "For 'fixed-delay': how many restarts in all."
)
RESTART_DELAY = declare(
    "restart-strategy.fixed-delay.delay", options.duration_ms, 1000, "For 'fixed-delay': the pause before each."
)
TIME_ZONE = declare(
    "table.local-time-zone",
    Zone.named,
    system_zone(),
    "The zone in which TIMESTAMP_LTZ values are shown and cut into windows. By default the client's.",
)
IDLE_TIMEOUT = declare(
    "table.exec.source.idle-timeout",
    options.duration_ms,
    0,
    "A split that gives no row for this long stops holding the watermark back. 0 turns this off.",
)
NOT_NULL_ENFORCER = declare(
    "table.exec.sink.not-null-enforcer",
    options.one_of("ERROR", "DROP"),
    "ERROR",
    "What a NULL in a sink's NOT NULL column does: fail the job, or drop the row.",
)
LEGACY_CAST = declare(
    "table.exec.legacy-cast-behaviour",
    options.one_of("DISABLED", "ENABLED"),
    "DISABLED",
    "When enabled, CAST gives NULL for a bad value, neither trims nor pads, and writes text as Flink 1.14 did.",
)
STATE_TTL = declare(
    "table.exec.state.ttl",
    options.duration_ms,
    0,
    "How long joins, aggregates and rankings keep the state of a key after its last change. 0 keeps it for ever.",
)
COLUMN_WIDTH = declare(
    "table.display.max-column-width", options.integer(4, 100_000), 30, "Longer texts are cut short in a printed table."
)
WORKING_FOLDER = declare(
    "pipeline.working-folder",
    str,
    "",
    "Where relative paths start. By default the client's working folder when it submits the job.",
)
