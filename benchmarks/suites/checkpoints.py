"""What checkpoints cost."""

from suites.workspace import Workspace, medians, print_table, run

RUNS = 5


def checkpoints(workspace: Workspace) -> None:
    """A checkpoint every second against none, on three times the data so that several occur"""
    data, interval = workspace.data(3 * workspace.events), "--set=execution.checkpointing.interval="
    commands = [workspace.bench("tailrace", "--only=q4,q9,q20", interval + each, data=data) for each in ("1h", "1s")]
    none, often = map(medians, zip(*([run(each) for each in commands] for _ in range(RUNS)), strict=True))
    print_table(
        ["Query", "None (s)", "Every second (s)", "Cost"],
        ([name, none[name], often[name], f"{often[name] / none[name] - 1:.0%}"] for name in none),
    )
