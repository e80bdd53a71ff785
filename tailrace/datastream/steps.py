"""A DataStream program while it is being built, and how it becomes a plan."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from msgspec.structs import replace

from tailrace.common import nesting
from tailrace.common.config import PARALLELISM, RUNTIME_MODE, Config
from tailrace.common.errors import SqlError
from tailrace.common.plan import streams
from tailrace.common.plan.node import Field, Node
from tailrace.common.plan.streams import STREAM_FIELDS, Inlet, StreamOp
from tailrace.common.typeinfo import ANY
from tailrace.common.user_code import ship
from tailrace.jobmanager.planner.graph import is_bounded


class Outlet(NamedTuple):
    """Records of a step, and how they are to reach the next."""

    step: Step
    inlet: Inlet = Inlet()

    def changed(self, **changes: Any) -> Outlet:
        return Outlet(self.step, replace(self.inlet, **changes))


@dataclass(eq=False)
class Step:
    """Unlike a node of the plan it can still change, as when it is given a name."""

    op: StreamOp
    inputs: Sequence[Outlet] = ()
    table: Node | None = None
    """The input of a step that reads columns."""
    fields: tuple[Field, ...] = STREAM_FIELDS
    stays: bool = False
    """Unless it is given a parallelism, it runs wherever its input does."""
    single: bool = False
    """Its parallelism must remain 1."""
    unordered: bool = False
    """It is bounded, and the order and the cuts of its batches say nothing about time: a collection, or several files.
    Periodic watermarks would then make records late by chance, so there is only the one at the end."""


class Lowering:
    """Makes the node of each step once."""

    def __init__(self, config: Config) -> None:
        nesting.make_room()
        self._parallelism = PARALLELISM.read(config)
        self._mode = RUNTIME_MODE.read(config)
        self._nodes: dict[Step, Node] = {}
        self._uids: dict[str, Step] = {}

    def node(self, step: Step) -> Node:
        if step not in self._nodes:
            self._nodes[step] = self._new_node(step)
        return self._nodes[step]

    def _new_node(self, step: Step) -> Node:
        if step.op.uid and self._uids.setdefault(step.op.uid, step) is not step:
            raise SqlError(f"{self._uids[step.op.uid].op.name} and {step.op.name} both have the uid '{step.op.uid}'.")
        if step.table:  # A table's rows are in every subtask, and can only be left there or gathered in one.
            return Node(replace(step.op, parallelism=int(step.op.parallelism == 1)), (step.table,), step.fields)
        inputs = tuple(self.node(outlet.step) for outlet in step.inputs)
        inlets = tuple(outlet.inlet for outlet in step.inputs)
        parallelism = step.op.parallelism or self._parallelism
        if step.stays and not step.op.parallelism and all(inlet.dealing == "local" for inlet in inlets):
            widths = [each.op.parallelism for each in inputs if isinstance(each.op, StreamOp)]
            parallelism = min(widths) and max(widths)
        node = Node(replace(step.op, inlets=inlets, parallelism=parallelism), inputs, step.fields)
        if self._mode == "batch" and not is_bounded([node]):
            raise SqlError(f"Batch mode needs bounded input, but that of {step.op.name} may never end.")
        return _in_batch_mode(node) if self._mode != "streaming" and is_bounded([node]) else node


def _in_batch_mode(node: Node) -> Node:
    """No record is late, those of a key come together and in order of time, and `reduce` emits only its last result."""
    op, inputs = node.op, node.inputs
    if isinstance(op, streams.StreamTimestamps):
        op = replace(op, periodic=False)
    elif isinstance(op, streams.StreamReduce):
        op = replace(op, only_final=True)
    elif isinstance(op, streams.StreamProcess | streams.StreamWindow) and op.keyed and not op.inlets[-1].side:
        sort = streams.StreamSort(
            code=ship((None, ANY), op.name),
            name=f"Sorting for {op.name}",
            number=op.number,
            uid=op.uid and f"{op.uid}/sort",
            parallelism=op.parallelism,
            inlets=op.inlets,
        )
        op, inputs = replace(op, inlets=(Inlet("by key"),)), (Node(sort, inputs, STREAM_FIELDS),)
    return Node(op, inputs, node.fields)
