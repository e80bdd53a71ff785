"""Jobs that an IPython cell starts."""

from __future__ import annotations

import functools
import sys
from typing import Any

from tailrace.client.job import Job


def stop_with_cell(job: Job) -> None:
    """If the running cell is interrupted, wherever in its code, the job ends too: an INSERT at a checkpoint."""
    if not job.detached and (ipython := sys.modules.get("IPython")) and (shell := ipython.get_ipython()):
        _jobs_of_cell(shell).append(job)


@functools.cache
def _jobs_of_cell(shell: Any) -> list[Job]:
    jobs: list[Job] = []

    def after_cell(result: Any) -> None:
        started, jobs[:] = list(jobs), []
        for job in started if isinstance(getattr(result, "error_in_exec", None), KeyboardInterrupt) else ():
            job.stop()

    shell.events.register("post_run_cell", after_cell)
    return jobs
