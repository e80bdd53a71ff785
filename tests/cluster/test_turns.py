"""Whose turn it is on a worker's thread."""

import itertools
from types import SimpleNamespace

from tailrace.taskmanager import dataflow
from tests.support.simulation import Feed, Simulation


def test_a_slow_task_before_a_shuffle_does_not_keep_results_back_while_input_lasts(monkeypatch):
    # On this clock, a round has time for one step.
    monkeypatch.setattr(dataflow, "time", SimpleNamespace(monotonic=itertools.count(0, 0.03).__next__))
    simulation = Simulation("SELECT n + 1, COUNT(*) FROM t GROUP BY n + 1", {"t": Feed("n INT", [(1,)] * 100)})
    for _ in range(30):
        simulation.dataflow.run_round()
    assert simulation.changes
