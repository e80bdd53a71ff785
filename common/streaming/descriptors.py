"""The names and kinds of states. Their types are only for the reader: a state holds Python objects as they are."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

from tailrace.common.streaming import states
from tailrace.common.streaming.expiry import ExpiringList, ExpiringMap, ExpiringValues, Expiry, StateTtlConfig
from tailrace.common.streaming.functions import AggregateFunction, ReduceFunction, method_of
from tailrace.common.streaming.store import Scope, Table
from tailrace.common.typeinfo import ANY, TypeInformation, Types


class StateDescriptor:
    def __init__(self, name: str, type_info: TypeInformation = ANY) -> None:
        self.name = name
        self.type_info = type_info
        self.ttl_config: StateTtlConfig | None = None

    def get_name(self) -> str:
        return self.name

    def enable_time_to_live(self, ttl_config: StateTtlConfig) -> None:
        self.ttl_config = ttl_config if ttl_config.is_enabled() else None

    def state(self, table: Table, scope: Scope) -> states.State:
        raise NotImplementedError

    def expiring_state(self, table: Table, scope: Scope, expiry: Expiry) -> tuple[states.State, Callable[[], None]]:
        """The state, and what removes all that has expired in it."""
        values = ExpiringValues(table, expiry)
        return self.state(cast(Table, values), scope), values.sweep


class ValueStateDescriptor(StateDescriptor):
    def __init__(self, name: str, value_type_info: TypeInformation = ANY) -> None:
        super().__init__(name, value_type_info)

    def state(self, table: Table, scope: Scope) -> states.State:
        return states.ValueState(table, scope)


class ListStateDescriptor(StateDescriptor):
    def __init__(self, name: str, elem_type_info: TypeInformation = ANY) -> None:
        super().__init__(name, Types.LIST(elem_type_info))

    def state(self, table: Table, scope: Scope) -> states.State:
        return states.ListState(table, scope)

    def expiring_state(self, table: Table, scope: Scope, expiry: Expiry) -> tuple[states.State, Callable[[], None]]:
        state: ExpiringList[Any] = ExpiringList(table, scope, expiry)
        return state, state.sweep


class MapStateDescriptor(StateDescriptor):
    def __init__(self, name: str, key_type_info: TypeInformation = ANY, value_type_info: TypeInformation = ANY) -> None:
        super().__init__(name, Types.MAP(key_type_info, value_type_info))

    def state(self, table: Table, scope: Scope) -> states.State:
        return states.MapState(table, scope)

    def expiring_state(self, table: Table, scope: Scope, expiry: Expiry) -> tuple[states.State, Callable[[], None]]:
        state: ExpiringMap[Any] = ExpiringMap(table, scope, expiry)
        return state, state.sweep


class ReducingStateDescriptor(StateDescriptor):
    def __init__(
        self, name: str, reduce_function: ReduceFunction | Callable[[Any, Any], Any], type_info: TypeInformation = ANY
    ) -> None:
        super().__init__(name, type_info)
        self._function = reduce_function
        self._reduce = method_of(reduce_function, "reduce")

    def get_reduce_function(self) -> ReduceFunction | Callable[[Any, Any], Any]:
        return self._function

    def state(self, table: Table, scope: Scope) -> states.State:
        return states.ReducingState(table, scope, self._reduce)


class AggregatingStateDescriptor(StateDescriptor):
    def __init__(self, name: str, agg_function: AggregateFunction, state_type_info: TypeInformation = ANY) -> None:
        super().__init__(name, state_type_info)
        method_of(agg_function, "create_accumulator", plain=False)
        self._function = agg_function

    def get_agg_function(self) -> AggregateFunction:
        return self._function

    def state(self, table: Table, scope: Scope) -> states.State:
        return states.AggregatingState(table, scope, self._function)
