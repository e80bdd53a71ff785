"""Deciding where a submitted job starts from, and giving each piece of stored state to its vertex."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tailrace.common import config as settings
from tailrace.common import messages, options, storage
from tailrace.common.checkpoints import files
from tailrace.common.checkpoints.metadata import Identity, VertexState
from tailrace.common.config import Config
from tailrace.common.errors import DataError, SqlError
from tailrace.common.jobgraph import JobGraph, unflatten
from tailrace.common.plan.node import Node, inputs_first
from tailrace.common.plan.tables import Scan, Write
from tailrace.common.shared_paths import Place, Use
from tailrace.common.storage import Location
from tailrace.jobmanager.planner import compile_job
from tailrace.jobmanager.planner.identities import lineages
from tailrace.jobmanager.store import JobStore


class Launch(NamedTuple):
    job: str
    """One that goes on from a checkpoint keeps its old id, and its folder."""
    graph: JobGraph
    replan: Callable[[int], JobGraph]
    """The same vertices at another parallelism."""
    store: JobStore
    origin: files.Located | None
    restore: messages.Restore | None
    request: messages.Submit
    elastic: bool
    """Then `graph` has the least parallelism that it can."""
    places: Sequence[Place]
    """What every machine must see."""


def plan_launch(request: messages.Submit, standing: bool = False) -> Launch:
    """Reads, but changes nothing. Raises TailraceError if the job cannot start as asked."""
    config, roots = request.config, unflatten(request.plan)
    base = storage.at(settings.CHECKPOINT_FOLDER.read(config), config)
    marker = base / f"unfinished-{_signature(roots, config)}"
    origin = _origin(base / request.job, marker, config)
    checkpoint = origin.checkpoint if origin else None
    if checkpoint:
        config = {settings.KEY_GROUPS.name: str(checkpoint.key_groups), **config}
        if settings.KEY_GROUPS.read(config) != checkpoint.key_groups:
            raise SqlError(
                f"The state was stored with '{settings.KEY_GROUPS.name}' = '{checkpoint.key_groups}', "
                "which cannot change."
            )
    stored = [vertex.identity for vertex in checkpoint.vertices if vertex.holds_anything()] if checkpoint else []

    def replan(parallelism: int) -> JobGraph:
        return compile_job(roots, {**config, settings.PARALLELISM.name: str(parallelism)}, stored)

    elastic = standing and settings.SCHEDULER_MODE.read(config) == "reactive"
    graph = replan(1 if elastic else settings.PARALLELISM.read(config))
    job, store, restore = request.job, JobStore(base / request.job, marker), None
    if origin:
        homes = _homes(origin.checkpoint.vertices, graph, config)
        restore = messages.Restore(str(origin.folder), homes, origin.checkpoint.last)
        if origin.entry is not None:
            job, store = origin.checkpoint.job, JobStore(origin.folder, marker, origin.entry)
    places = list(_places(graph, store, origin)) if standing else []
    return Launch(job, graph, replan, store, origin, restore, request, elastic, places)


def take_over(launch: Launch) -> None:
    """From here on, an earlier owner of the job's folder cannot commit."""
    origin, request = launch.origin, launch.request
    if origin and origin.entry is not None:
        launch.store.append(origin.checkpoint)
    elif origin or settings.START_FRESH.read(request.config):
        launch.store.supersede_earlier_run()


def _places(graph: JobGraph, store: JobStore, origin: files.Located | None) -> Iterator[Place]:
    def local(path: Location, use: Use, holds: str) -> list[Place]:
        return [] if path.remote else [Place(Path(str(path)), use, holds)]

    for op in (vertex.op for vertex in graph.vertices):
        if isinstance(op, Scan | Write) and op.table.options.get("connector") == "filesystem":
            path = storage.at(options.location(op.table.options["path"]), graph.config)
            use: Use = "watched" if "source.monitor-interval" in op.table.options else "read"
            yield from local(path, "written" if isinstance(op, Write) else use, f"the table `{op.table.name}`")
    yield from local(store.folder.parent, "written", "the checkpoints")
    if origin and origin.entry is None:
        yield from local(origin.folder, "read", "the savepoint")


def _origin(own_folder: Location, marker: Location, config: Config) -> files.Located | None:
    if files.log_entries(own_folder):  # It was submitted before, to a job manager that has died.
        return files.locate(own_folder)
    if path := settings.RECOVERY_PATH.read(config):
        return files.locate(storage.at(path, config))
    if not settings.START_FRESH.read(config) and (earlier := marker.linked()) and _is_unfinished(earlier, config):
        raise SqlError(
            "An earlier run of this job has committed output and has not finished, so starting over would repeat rows.",
            f"To go on from there, use --from {earlier} (or set '{settings.RECOVERY_PATH.name}'). "
            f"To start over all the same, use --fresh (or set '{settings.START_FRESH.name}' = 'true').",
        )
    return None


def _is_unfinished(earlier: str, config: Config) -> bool:
    """A run that is just making its last commit does not count: running a finished job again appends."""
    folder = storage.at(earlier, config)
    try:
        return bool(files.log_entries(folder)) and not (
            JobStore.is_in_use(folder) and files.locate(folder).checkpoint.last
        )
    except FileNotFoundError:
        return False
    except DataError:
        return folder.is_folder()


def _homes(stored: Sequence[VertexState], graph: JobGraph, config: Config) -> list[VertexState | None]:
    unclaimed = {vertex.identity.layout: vertex for vertex in stored}
    homes = [unclaimed.pop(identity.layout, None) for identity in graph.identities]
    unclaimed = {layout: vertex for layout, vertex in unclaimed.items() if vertex.holds_anything()}
    if unclaimed and not settings.IGNORE_UNCLAIMED.read(config):
        new = [identity for identity, home in zip(graph.identities, homes, strict=True) if home is None]
        raise SqlError(
            "The stored state does not fit this job:"
            + "".join(f"\n  - {_misfit(each.identity, new)}" for each in unclaimed.values()),
            "Undo that edit; or drop this state with --allow-non-restored-state "
            f"(or set '{settings.IGNORE_UNCLAIMED.name}' = 'true').",
        )
    return homes


def _misfit(stored: Identity, new: Sequence[Identity]) -> str:
    for identity in (each for each in new if each.rows == stored.rows):
        if added := [f"`{name}`" for column, name in identity.columns.items() if column not in stored.columns]:
            return f"{stored.description} never stored {', '.join(added)}, which the job now needs."
        if gone := [f"`{name}`" for column, name in stored.columns.items() if column not in identity.columns]:
            return f"{stored.description} holds {', '.join(gone)}, which the job no longer computes."
    return f"{stored.description} has no home: nothing computes the same from the same rows."


def _signature(roots: Sequence[Node], config: Config) -> str:
    """Two runs are of the same job if they compute the same from the same tables into the same tables."""
    known = lineages(inputs_first(roots))
    computed = [(known[each].rows, known[each].columns) for root in roots for each in root.inputs]
    tables = [node.op.table for node in known if isinstance(node.op, Scan | Write)]
    places = [(table.name, _lasting_options(table.options, config)) for table in tables]
    return hashlib.sha256(repr((computed, places)).encode()).hexdigest()[:20]


def _lasting_options(given: Mapping[str, str], config: Config) -> dict[str, str]:
    """Keys for S3 are changed now and then."""
    kept = {name: value for name, value in given.items() if not name.startswith("s3.")}
    return kept | {"path": str(storage.at(given.get("path", "/"), config))}
