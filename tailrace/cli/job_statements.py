"""SHOW JOBS and STOP JOB."""

from __future__ import annotations

from datetime import datetime, timedelta

from tailrace.cli import jobs
from tailrace.client.connect import cluster_for
from tailrace.common import datatypes as t
from tailrace.common import options
from tailrace.common.config import Config, declare
from tailrace.common.plan.node import Field
from tailrace.jobmanager.sql import Syntax
from tailrace.jobmanager.statements import DONE, Listing

SAVEPOINT_FOLDER = declare(
    "execution.checkpointing.savepoint-dir",
    options.location,
    "",
    "Where STOP JOB ... WITH SAVEPOINT puts it. By default where `tailrace savepoint` does.",
    formerly="state.savepoints.dir",
)
_COLUMNS = [*(Field(name, t.STRING) for name in ("job id", "job name", "status")), Field("start time", t.timestamp(3))]


def run(statement: Syntax, config: Config) -> Listing:
    if statement.kind == "show_jobs":
        return Listing(
            _COLUMNS, [[job.job, job.name, job.phase, _utc(job.started_ms)] for job in cluster_for(config).jobs()]
        )
    name, savepoint, drain = statement.children
    status = jobs.find(config, name.text, running=True).status
    if status.phase != "RUNNING" and not savepoint and not drain:  # It cannot take a checkpoint, so its last must do.
        jobs.cancel(config, status.job)
        return DONE
    folder = SAVEPOINT_FOLDER.read(config)
    directory = (folder and options.absolute(folder)) if savepoint else None
    path = jobs.take_checkpoint(config, status.job, directory=directory, then="stop", drain=drain is not None)
    return Listing.of_text("savepoint path", [path]) if savepoint else DONE


def _utc(millis: int) -> datetime:
    return datetime(1970, 1, 1) + timedelta(milliseconds=millis)
