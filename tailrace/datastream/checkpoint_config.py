"""How a job takes checkpoints, as a view of its options."""

from __future__ import annotations

import enum
from typing import Self

from tailrace.common.config import CHECKPOINT_INTERVAL
from tailrace.common.time import Length, millis


class CheckpointingMode(enum.Enum):
    EXACTLY_ONCE = 0
    AT_LEAST_ONCE = 1


class ExternalizedCheckpointRetention(enum.Enum):
    DELETE_ON_CANCELLATION, RETAIN_ON_CANCELLATION, NO_EXTERNALIZED_CHECKPOINTS = range(3)


class CheckpointConfig:
    """Checkpoints are always aligned, exactly once and one at a time."""

    def __init__(self, values: dict[str, str]) -> None:
        self._values = values

    def is_checkpointing_enabled(self) -> bool:
        return CHECKPOINT_INTERVAL.name in self._values

    def get_checkpoint_interval(self) -> int:
        return CHECKPOINT_INTERVAL.read(self._values) or -1

    def set_checkpoint_interval(self, checkpoint_interval: Length) -> Self:
        self._values[CHECKPOINT_INTERVAL.name] = f"{millis(checkpoint_interval, 'The checkpoint interval', 1)} ms"
        return self

    def get_checkpointing_mode(self) -> CheckpointingMode:
        return CheckpointingMode.EXACTLY_ONCE

    def set_checkpoint_timeout(self, checkpoint_timeout: Length) -> Self:
        self._values["execution.checkpointing.timeout"] = f"{millis(checkpoint_timeout, 'The timeout', 1)} ms"
        return self

    def set_externalized_checkpoint_retention(self, retention_mode: ExternalizedCheckpointRetention) -> Self:
        self._values["execution.checkpointing.externalized-checkpoint-retention"] = retention_mode.name
        return self

    def _as_it_is(self, *args: object, **kwargs: object) -> Self:
        """Taken for PyFlink's sake, without effect."""
        return self

    set_checkpointing_mode = set_min_pause_between_checkpoints = set_max_concurrent_checkpoints = _as_it_is
    set_fail_on_checkpointing_errors = set_tolerable_checkpoint_failure_number = _as_it_is
    enable_unaligned_checkpoints = disable_unaligned_checkpoints = set_force_unaligned_checkpoints = _as_it_is
    set_aligned_checkpoint_timeout = set_alignment_timeout = _as_it_is
