"""From a logical plan to a job graph. Each rule is a function from plan to plan; `optimise` gives their order."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from tailrace.common import nesting
from tailrace.common.checkpoints.metadata import Identity
from tailrace.common.config import Config
from tailrace.common.jobgraph import JobGraph
from tailrace.common.plan.node import Node
from tailrace.jobmanager.planner.graph import build_graph
from tailrace.jobmanager.planner.guard_keyed_sinks import guard_keyed_sinks
from tailrace.jobmanager.planner.keep_late_rows import keep_late_rows
from tailrace.jobmanager.planner.key_joins import key_joins
from tailrace.jobmanager.planner.merge_calcs import merge_calcs
from tailrace.jobmanager.planner.plan_rankings import plan_rankings
from tailrace.jobmanager.planner.prune_columns import prune_columns
from tailrace.jobmanager.planner.share_subplans import share_subplans
from tailrace.jobmanager.planner.slice_windows import slice_windows


def optimise(roots: Sequence[Node], stored: Sequence[Identity] = ()) -> list[Node]:
    """`stored` names the state that the job is to start from."""
    nesting.make_room()
    prune = functools.partial(prune_columns, stored=stored)
    for rule in (
        merge_calcs,
        plan_rankings,
        slice_windows,
        share_subplans,
        keep_late_rows,
        prune,
        merge_calcs,
        key_joins,
        guard_keyed_sinks,
    ):
        roots = rule(roots)
    return list(roots)


def compile_job(roots: Sequence[Node], config: Config, stored: Sequence[Identity] = ()) -> JobGraph:
    """Raises SqlError for a plan that cannot run."""
    return build_graph(optimise(roots, stored), config)
