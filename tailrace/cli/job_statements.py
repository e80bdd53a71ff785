"""SHOW JOBS and STOP JOB."""

from __future__ import annotations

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
    "Where STOP JOB ... WITH SAVEPOINT puts it. By default tailrace/savepoints in the user's state directory.",
    formerly="state.savepoints.dir",
)


def run(statement: Syntax, config: Config) -> Listing:
    if statement.kind == "show_jobs":
        rows = [[job.job, job.name, job.phase] for job in cluster_for(config).jobs()]
        return Listing([Field(name, t.STRING) for name in ("job id", "job name", "status")], rows)
    name, savepoint, drain = statement.children
    named = SAVEPOINT_FOLDER.read(config)
    directory = (named and options.absolute(named)) if savepoint else None
    path = jobs.take_checkpoint(config, name.text, directory=directory, then="stop", drain=drain is not None)
    return Listing.of_text("savepoint path", [path]) if savepoint else DONE
