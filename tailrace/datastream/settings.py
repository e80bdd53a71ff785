"""What can be said of a single step, be it a transformation or a sink."""

from __future__ import annotations

from typing import Self

from msgspec.structs import replace

from tailrace.common.config import PARALLELISM
from tailrace.common.errors import SqlError
from tailrace.datastream.steps import Step


class StepSettings:
    _step: Step | None

    def name(self, name: str) -> Self:
        """What errors and plans call the step."""
        return self._change("name", name=name)

    def get_name(self) -> str:
        return self._own_step("get_name").op.name

    def uid(self, uid: str) -> Self:
        """What a savepoint knows the step's state by. Without one, that is its position in the program."""
        return self._change("uid", uid=uid)

    def set_uid_hash(self, uid_hash: str) -> Self:
        return self.uid(uid_hash)

    def set_parallelism(self, parallelism: int) -> Self:
        width = 0 if parallelism == -1 else PARALLELISM.read({PARALLELISM.name: str(parallelism)})
        step = self._own_step("set_parallelism")
        if step.single and width != 1:
            raise SqlError(f"{step.op.name} runs in one subtask, so its parallelism cannot be {parallelism}.")
        return self._change("set_parallelism", parallelism=width)

    def force_non_parallel(self) -> Self:
        self.set_parallelism(1)._own_step("force_non_parallel").single = True
        return self

    def _place_in_the_jvm(self, *args: object, **kwargs: object) -> Self:
        """Taken for PyFlink's sake, without effect: a worker runs a slice of the whole job, and never holds it up."""
        return self

    start_new_chain = disable_chaining = slot_sharing_group = set_buffer_timeout = _place_in_the_jvm
    set_description = set_max_parallelism = _place_in_the_jvm

    def _change(self, call: str, **changes: object) -> Self:
        step = self._own_step(call)
        step.op = replace(step.op, **changes)
        return self

    def _own_step(self, call: str) -> Step:
        if self._step is None:
            raise SqlError(
                f"`{call}` applies to a source, a transformation or a sink, and this stream only passes records on.",
                "Call it before the union, key_by or repartitioning, or after the next transformation.",
            )
        return self._step


class DataStreamSink(StepSettings):
    def __init__(self, step: Step) -> None:
        self._step = step
