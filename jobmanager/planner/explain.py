"""Plans as text."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tailrace.common.plan.node import Node, inputs_first
from tailrace.jobmanager.planner import optimise
from tailrace.jobmanager.planner.changelog import derive_changelogs


def explain(roots: Sequence[Node]) -> str:
    optimised = optimise(roots)
    changelogs = derive_changelogs(inputs_first(optimised))

    def notes(node: Node) -> str:
        growth = ", state=[grows without bound]" if node.op.grows_without_bound() else ""
        return f"changelog=[{changelogs[node]}]{growth}"

    logical, physical = _draw(roots, lambda _: "", shuffles=False), _draw(optimised, notes, shuffles=True)
    return f"== Abstract Syntax Tree ==\n{logical}\n== Optimized Execution Plan ==\n{physical}"


def _draw(roots: Sequence[Node], notes: Callable[[Node], str], shuffles: bool) -> str:
    """A tree, in which a node that has been drawn before is only named."""
    lines: list[str] = []
    drawn: dict[Node, int] = {}
    consumed = [each for node in inputs_first(roots) for each in node.inputs]
    waiting = [(root, "", "", "") for root in reversed(roots)]
    while waiting:
        node, branch, indent, exchange = waiting.pop()
        if exchange:
            lines.append(branch + exchange)
            branch, indent = indent + "+- ", indent + "   "
        if node in drawn:
            lines.append(f"{branch}Reused(id={drawn[node]})")
            continue
        if consumed.count(node) > 1:
            drawn[node] = len(drawn) + 1
        details = [node.op.describe(node), notes(node), f"id={drawn[node]}" if node in drawn else ""]
        lines.append(f"{branch}{type(node.op).__name__}({', '.join(filter(None, details))})")
        for side, source in reversed(list(enumerate(node.inputs))):
            keys, last = node.op.shuffle_keys(side) if shuffles else None, side == len(node.inputs) - 1
            exchange = "" if keys is None else f"Exchange(hash=[{source.listed(keys)}])" if keys else "Exchange(single)"
            waiting.append((source, indent + ("+- " if last else ":- "), indent + ("   " if last else ":  "), exchange))
    return "\n".join(lines) + "\n"
