"""What is stored of each job, from its submission to its end."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from tailrace.common import config as settings
from tailrace.common import messages, storage
from tailrace.common.errors import SqlError
from tailrace.common.folders import savepoint_folder
from tailrace.jobmanager.recovery import Launch, plan_launch, take_over
from tailrace.jobmanager.scheduler.history import History
from tailrace.jobmanager.scheduler.orders import Append, Export, Stored
from tailrace.jobmanager.store import JobStore

if TYPE_CHECKING:
    from tailrace.jobmanager.state_dir import StateDir

_log = logging.getLogger("tailrace.jobmanager")


class Standing(NamedTuple):
    """What a job manager has that outlives its clients."""

    state: StateDir
    checkpoint_folder: str
    heartbeat_timeout_ms: int


class Keeper:
    """`plan`, `take_on` and `store` are for a chore's thread."""

    def __init__(self, standing: Standing | None, history: History) -> None:
        self.launches: dict[str, Launch] = {}
        self.litter: dict[str, JobStore] = {}
        """The stores of ended jobs that are still to be removed."""
        self._standing, self._history = standing, history
        self._recorded_ends = set(history.past)

    def plan(self, request: messages.Submit) -> Launch:
        if not messages.JOB_ID.fullmatch(request.job):
            raise SqlError("A job's id is made of letters and digits.")
        if self._standing:
            config = {settings.CHECKPOINT_FOLDER.name: self._standing.checkpoint_folder, **request.config}
            request = replace(request, config=config)
        return plan_launch(request, standing=self._standing is not None)

    def must_store(self, launch: Launch) -> bool:
        """Whether `take_on` has anything to do."""
        return bool(self._standing or launch.origin or settings.START_FRESH.read(launch.request.config))

    def take_on(self, launch: Launch) -> None:
        take_over(launch)
        if not launch.request.again:
            self._record(launch)

    def store(self, launch: Launch, order: Append | Export) -> Stored:
        if isinstance(order, Export):
            default = str(self._standing.state.path / "savepoints") if self._standing else savepoint_folder()
            directory = storage.at(order.directory or default, launch.graph.config)
            return Stored(order.job, savepoint=str(launch.store.export(order.checkpoint, directory)))
        self.confirm_ownership()
        launch.store.append(order.checkpoint, order.publishes)
        return Stored(order.job)

    def confirm_ownership(self) -> None:
        if self._standing:
            self._standing.state.confirm_ownership()

    def pin(self, job: str, parallelism: int) -> None:
        """So that a rescaled job keeps its size under the next job manager."""
        launch = self.launches[job]
        config = launch.request.config | {settings.PARALLELISM.name: str(parallelism)}
        config.pop(settings.SCHEDULER_MODE.name, None)
        if config != launch.request.config:
            self.launches[job] = launch._replace(request=replace(launch.request, config=config))
            try:
                self._record(self.launches[job])
            except OSError as error:
                _log.error("Job %s: Its new parallelism cannot be recorded: %s", job, error)

    def end(self, ended: messages.Ended) -> None:
        store = self.launches.pop(ended.job).store
        if self.record_end(ended.job) and ended.litter:
            self.litter[ended.job] = store
        else:
            store.close()

    def record_end(self, job: str) -> bool:
        """If this fails, the checkpoints must stay: they tell the next job manager not to run the job afresh."""
        if self._standing is None:
            return True
        try:
            if past := self._history.past.get(job):
                self._standing.state.record_end(past)
            for forgotten in {job, *self._recorded_ends} - self._history.past.keys() - self.launches.keys():
                self._standing.state.forget(forgotten)
        except OSError as error:
            _log.error("Job %s: Its end cannot be recorded: %s", job, error)
            return False
        self._recorded_ends = set(self._history.past)
        return True

    def _record(self, launch: Launch) -> None:
        """A query is not recorded, since its client cannot go on where a job manager has left off."""
        if self._standing and not launch.graph.is_query:
            request, folder = replace(launch.request, job=launch.job, again=True), str(launch.store.folder)
            if launch.origin:  # The path that was given may lead to another checkpoint later.
                origin = {settings.RECOVERY_PATH.name: str(launch.origin.folder)}
                request = replace(request, config=request.config | origin)
            name, parallelism = settings.JOB_NAME.read(request.config), launch.graph.parallelism
            status = messages.JobStatus(launch.job, name, "", parallelism, 0, 0, folder, launch.request.submitted_ms)
            self._standing.state.record(status, request)
