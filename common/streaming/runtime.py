"""What a function is given when it is opened."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tailrace.common.batch import END_OF_TIME
from tailrace.common.config import KEY_GROUPS, Config
from tailrace.common.connectors import Subtask
from tailrace.common.errors import DataError
from tailrace.common.execution_config import JOB_PARAMETERS
from tailrace.common.streaming import descriptors as d
from tailrace.common.streaming import states
from tailrace.common.streaming.expiry import Expiry
from tailrace.common.streaming.metrics import MetricGroup
from tailrace.common.streaming.store import Scope, Shelf

_LEAST_SWEEP_INTERVAL_MS = 1_000


class KeyedStateStore:
    """Asking twice for one name gives the same state."""

    def __init__(self, shelf: Shelf | None, now_ms: Callable[[], int], scope: Scope | None = None) -> None:
        self.scope = scope or Scope()
        self.sweep_at_ms = END_OF_TIME
        self._shelf = shelf
        self._now_ms = now_ms
        self._states: dict[str, tuple[type[d.StateDescriptor], Any]] = {}
        self._sweeps: list[tuple[int, int, Callable[[], None]]] = []
        """When each is due, its interval and its action."""

    def get_state(self, state_descriptor: d.ValueStateDescriptor) -> states.ValueState[Any]:
        return self.state_of(state_descriptor, d.ValueStateDescriptor)  # type: ignore[no-any-return]

    def get_list_state(self, state_descriptor: d.ListStateDescriptor) -> states.ListState[Any]:
        return self.state_of(state_descriptor, d.ListStateDescriptor)  # type: ignore[no-any-return]

    def get_map_state(self, state_descriptor: d.MapStateDescriptor) -> states.MapState[Any, Any]:
        return self.state_of(state_descriptor, d.MapStateDescriptor)  # type: ignore[no-any-return]

    def get_reducing_state(self, state_descriptor: d.ReducingStateDescriptor) -> states.ReducingState[Any]:
        return self.state_of(state_descriptor, d.ReducingStateDescriptor)  # type: ignore[no-any-return]

    def get_aggregating_state(
        self, state_descriptor: d.AggregatingStateDescriptor
    ) -> states.AggregatingState[Any, Any]:
        return self.state_of(state_descriptor, d.AggregatingStateDescriptor)  # type: ignore[no-any-return]

    def state_of(self, descriptor: d.StateDescriptor, wanted: type[d.StateDescriptor] = d.StateDescriptor) -> Any:
        if not isinstance(descriptor, wanted):
            raise DataError(f"This call takes a {wanted.__name__}, not a {type(descriptor).__name__}.")
        if descriptor.name not in self._states:
            self._states[descriptor.name] = (type(descriptor), self._new_state(descriptor))
        kind, state = self._states[descriptor.name]
        if kind is not type(descriptor):
            raise DataError(f"The state '{descriptor.name}' already has a {kind.__name__}. Give this one another name.")
        return state

    def sweep(self, now_ms: int) -> None:
        """A whole state is looked through once in its time to live, so each write pays for about one look."""
        for index, (due_ms, interval_ms, action) in enumerate(self._sweeps):
            if due_ms <= now_ms:
                action()
                self._sweeps[index] = (now_ms + interval_ms, interval_ms, action)
        self.sweep_at_ms = min((sweep[0] for sweep in self._sweeps), default=END_OF_TIME)

    def _new_state(self, descriptor: d.StateDescriptor) -> states.State:
        if self._shelf is None:
            raise DataError(f"The state '{descriptor.name}' needs a keyed stream. Call key_by before this step.")
        table = self._shelf.setdefault(descriptor.name, {})
        if descriptor.ttl_config is None:
            return descriptor.state(table, self.scope)
        state, action = descriptor.expiring_state(table, self.scope, Expiry(descriptor.ttl_config, self._now_ms))
        interval_ms = max(descriptor.ttl_config.ttl_ms, _LEAST_SWEEP_INTERVAL_MS)
        self._sweeps.append((self._now_ms() + interval_ms, interval_ms, action))
        self.sweep_at_ms = min(self.sweep_at_ms, self._sweeps[-1][0])
        return state


class RuntimeContext(KeyedStateStore):
    def __init__(self, name: str, subtask: Subtask, config: Config, shelf: Shelf | None = None) -> None:
        super().__init__(shelf, subtask.now_ms)
        self._name = name
        self._subtask = subtask
        self._config = config
        self._metrics = MetricGroup(subtask.counters)

    def get_task_name(self) -> str:
        return self._name

    def get_task_name_with_subtasks(self) -> str:
        return f"{self._name} ({self._subtask.index + 1}/{self._subtask.parallelism})#{self._subtask.attempt}"

    def get_index_of_this_subtask(self) -> int:
        return self._subtask.index

    def get_number_of_parallel_subtasks(self) -> int:
        return self._subtask.parallelism

    def get_max_number_of_parallel_subtasks(self) -> int:
        return KEY_GROUPS.read(self._config)

    def get_attempt_number(self) -> int:
        return self._subtask.attempt

    def get_job_parameter(self, key: str, default_value: str) -> str:
        return self._config.get(JOB_PARAMETERS + key, default_value)

    def get_metrics_group(self) -> MetricGroup:
        return self._metrics
