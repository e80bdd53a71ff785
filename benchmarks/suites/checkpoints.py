"""What checkpoints cost."""

from suites.workspace import Workspace, medians, print_table, run

RUNS = {1: 7, 3: 3}
"""By the multiple of the data. On the usual amount, a job lasts for only one or two checkpoints."""


def checkpoints(workspace: Workspace) -> None:
    """A checkpoint every second, against none"""
    rows = (row for times, runs in RUNS.items() for row in _rows(workspace, times * workspace.events, runs))
    print_table(["Query", "Events", "None (s)", "Every second (s)", "Cost"], rows)


def _rows(workspace: Workspace, events: int, runs: int) -> list[list]:
    data, interval = workspace.data(events), "--set=execution.checkpointing.interval="
    commands = [workspace.bench("tailrace", "--only=q4,q9,q20", interval + each, data=data) for each in ("1h", "1s")]
    none, often = map(medians, zip(*([run(each) for each in commands] for _ in range(runs)), strict=True))
    return [[name, f"{events:,}", none[name], often[name], f"{often[name] / none[name] - 1:.0%}"] for name in none]
