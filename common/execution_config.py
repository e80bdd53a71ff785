"""The settings of a DataStream job, as a view of its options."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Self

from tailrace.common import options
from tailrace.common.config import KEY_GROUPS, PARALLELISM, declare
from tailrace.common.options import Option

JOB_PARAMETERS = "pipeline.global-job-parameters."
WATERMARK_INTERVAL = declare(
    "pipeline.auto-watermark-interval",
    options.duration_ms,
    200,
    "How often a DataStream's watermark generator is asked while no records come. It is also asked after each batch.",
)


class ExecutionConfig:
    def __init__(self, values: dict[str, str]) -> None:
        self._values = values

    def get_parallelism(self) -> int:
        return PARALLELISM.read(self._values)

    def set_parallelism(self, parallelism: int) -> Self:
        return self._set(PARALLELISM, parallelism)

    def get_max_parallelism(self) -> int:
        return KEY_GROUPS.read(self._values)

    def set_max_parallelism(self, max_parallelism: int) -> Self:
        return self._set(KEY_GROUPS, max_parallelism)

    def get_auto_watermark_interval(self) -> int:
        return WATERMARK_INTERVAL.read(self._values)

    def set_auto_watermark_interval(self, interval: int) -> Self:
        return self._set(WATERMARK_INTERVAL, interval)

    def get_global_job_parameters(self) -> dict[str, str]:
        own = (key for key in self._values if key.startswith(JOB_PARAMETERS))
        return {key.removeprefix(JOB_PARAMETERS): self._values[key] for key in own}

    def set_global_job_parameters(self, global_job_parameters_dict: Mapping[str, str]) -> Self:
        for key in self.get_global_job_parameters():
            del self._values[JOB_PARAMETERS + key]
        self._values.update({JOB_PARAMETERS + key: str(value) for key, value in global_job_parameters_dict.items()})
        return self

    def _set(self, option: Option[int], value: int) -> Self:
        self._values[option.name] = str(option.read({option.name: str(value)}))
        return self

    def _tune_the_jvm(self, *args: object, **kwargs: object) -> Self:
        """Taken for PyFlink's sake, without effect."""
        return self

    enable_object_reuse = disable_object_reuse = enable_closure_cleaner = disable_closure_cleaner = _tune_the_jvm
    enable_force_kryo = disable_force_kryo = enable_force_avro = disable_force_avro = _tune_the_jvm
    enable_generic_types = disable_generic_types = set_use_snapshot_compression = _tune_the_jvm
    enable_auto_generated_uids = disable_auto_generated_uids = set_latency_tracking_interval = _tune_the_jvm
    set_task_cancellation_interval = set_task_cancellation_timeout = _tune_the_jvm
