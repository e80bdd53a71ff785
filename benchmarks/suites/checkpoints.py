"""What checkpoints cost."""

from suites.workspace import Workspace, medians, print_table, run

RUNS = 5


def checkpoints(workspace: Workspace) -> None:
    """A checkpoint every second, against none"""
    rows = (row for times in (1, 3) for row in _rows(workspace, times * workspace.events))
    print_table(["Query", "Events", "None (s)", "Every second (s)", "Cost"], rows)


def _rows(workspace: Workspace, events: int) -> list[list]:
    data, interval = workspace.data(events), "--set=execution.checkpointing.interval="
    commands = [workspace.bench("tailrace", "--only=q4,q9,q20", interval + each, data=data) for each in ("1h", "1s")]
    none, often = map(medians, zip(*([run(each) for each in commands] for _ in range(RUNS)), strict=True))
    return [[name, f"{events:,}", none[name], often[name], f"{often[name] / none[name] - 1:.0%}"] for name in none]
