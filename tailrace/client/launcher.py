"""What the command line says about all the jobs of a process, whichever environment submits them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

from tailrace.client.connect import cluster_for
from tailrace.client.job import Job
from tailrace.common import messages
from tailrace.common.config import PLACE_IN_SCRIPT, RECOVERY_PATH, Config
from tailrace.common.plan.node import Node
from tailrace.jobmanager.planner.graph import is_bounded, is_query


class Launcher:
    def __init__(self) -> None:
        self.defaults: dict[str, str] = {}
        """What each new environment is configured with."""
        self.jobs: list[Job] | None = None
        """If someone makes this a list, each job is added to it."""
        self.origins: dict[tuple[bool, int], str] = {}
        """The checkpoints that no job has started from yet, by whether it is a query and by its place."""
        self._launched: Counter[bool] = Counter()
        self._detached: list[Job] = []

    def resume_from(self, path: str) -> None:
        config = self.defaults
        checkpoint = cluster_for(config).expect(messages.Located, messages.Locate(path, config), math.inf)
        self.origins[checkpoint.is_query, checkpoint.place_in_script] = path

    def launch(self, roots: Sequence[Node], config: Config) -> Job:
        """A bounded INSERT that comes before a resumed job has finished in the earlier run, so it is not run again."""
        self._catch_up()
        query = is_query(roots)
        place = self._launched[query]
        self._launched[query] += 1
        origin = self.origins.pop((query, place), None)
        done_before = origin is None and not query and is_bounded(roots) and bool(self.origins)
        config = {**config, PLACE_IN_SCRIPT.name: str(place), **({RECOVERY_PATH.name: origin} if origin else {})}
        job = Job(roots, config, skipped=done_before)
        if self.jobs is not None:
            self.jobs.append(job)
        self._detached += [job] if job.detached and job.bounded else []
        return job

    def _catch_up(self) -> None:
        """A job may read what an earlier one writes. So a wait for a detached job is only put off until now."""
        for job in [job for job in self._detached if job.awaited]:
            self._detached.remove(job)
            job.attach()
            job.wait()


LAUNCHER = Launcher()
