"""SHOW JOBS and STOP JOB."""

from __future__ import annotations

import os

from tailrace.cli import jobs
from tailrace.client.embedded import embedded_cluster
from tailrace.common import datatypes as t
from tailrace.common import messages, options
from tailrace.common.config import Config, declare
from tailrace.common.folders import savepoint_folder
from tailrace.common.plan.node import Field
from tailrace.jobmanager.sql import Syntax
from tailrace.jobmanager.statements import DONE, Listing

SAVEPOINT_FOLDER = declare(
    "execution.checkpointing.savepoint-dir",
    options.local_path,
    "",
    "Where STOP JOB ... WITH SAVEPOINT puts it. By default tailrace/savepoints in the user's state directory.",
    formerly="state.savepoints.dir",
)


def run(statement: Syntax, config: Config) -> Listing:
    if statement.kind == "show_jobs":
        answer = embedded_cluster().ask(messages.ListJobs())
        rows = [[job.job, job.name, job.phase] for job in answer.jobs] if isinstance(answer, messages.Jobs) else []
        return Listing([Field(name, t.STRING) for name in ("job id", "job name", "status")], rows)
    name, savepoint, drain = statement.children
    directory = os.path.abspath(SAVEPOINT_FOLDER.read(config) or savepoint_folder()) if savepoint else None
    path = jobs.take_checkpoint(name.text, directory=directory, then="stop", drain=drain is not None)
    return Listing.of_text("savepoint path", [path]) if savepoint else DONE
