"""Whole queries, on both engines."""

from statistics import geometric_mean

from suites.chart import bars
from suites.workspace import NEXMARK, Workspace, medians, print_table, run, seconds

OTHERS = f"--queries={NEXMARK / 'others.sql'}"
FOLLOWS_THE_CLOCK = "q12"


def results(workspace: Workspace) -> None:
    """Whether the final rows agree, on a twenty-fifth of the data"""
    data, digests = workspace.data(workspace.events // 25, files=1), {"pyflink": {}, "tailrace": {}}
    for engine, found in digests.items():
        for options in ([], [OTHERS]):
            found |= run(workspace.bench(engine, "--digest", "--parallelism=1", *options, data=data))
        del found[FOLLOWS_THE_CLOCK]
    flink, ours = digests.values()
    print_table(
        ["Query", "Flink's rows", "tailrace's rows", "Digests"],
        (
            [name, flink[name]["rows"], ours[name]["rows"], "agree" if flink[name] == ours[name] else "DIFFER"]
            for name in flink
        ),
    )
    if flink != ours:
        raise SystemExit("The results differ.")


def csv(workspace: Workspace) -> None:
    """Nexmark from CSV"""
    (workspace.folder / "nexmark.svg").write_text(bars(_side_by_side(workspace)))
    _print_parsing(workspace, "csv")


def mini_batch(workspace: Workspace) -> None:
    """Nexmark from CSV, with mini-batch on for both"""
    _side_by_side(workspace, "--mini-batch")


def json(workspace: Workspace) -> None:
    """Nexmark from JSON"""
    _side_by_side(workspace, kind="json")
    _print_parsing(workspace, "json")


def others(workspace: Workspace) -> None:
    """Other queries on the same data"""
    _side_by_side(workspace, OTHERS)


def parallelism(workspace: Workspace) -> None:
    """Nexmark on one worker and on two"""
    runs = [[run(workspace.bench("tailrace", f"--parallelism={each}")) for each in (1, 2)] for _ in range(2)]
    _print_ratios(["One worker (s)", "Two (s)"], *map(medians, zip(*runs, strict=True)))


def _side_by_side(workspace: Workspace, *options: str, kind: str = "csv") -> dict[str, float]:
    """tailrace's times are short, and so noisy: each is the median of one run before Flink's and two after."""
    ours = workspace.bench("tailrace", *options, kind=kind)
    before, flink = run(ours), seconds(workspace.bench("pyflink", *options, kind=kind))
    return _print_ratios(["Flink (s)", "tailrace (s)"], flink, medians([before, run(ours), run(ours)]))


def _print_ratios(head: list[str], slow: dict[str, float], fast: dict[str, float]) -> dict[str, float]:
    ratios = {name: slow[name] / fast[name] for name in slow}
    rows = [[name, slow[name], fast[name], ratio] for name, ratio in ratios.items()]
    means = [geometric_mean(each.values()) for each in (slow, fast, ratios)]
    print_table(["Query", *head, "Ratio"], [*rows, [f"geometric mean of {len(rows)}", *means]])
    return ratios


def _print_parsing(workspace: Workspace, kind: str) -> None:
    option = workspace.queries(bids="SELECT * FROM bid")
    flink, ours = (
        seconds(workspace.bench(engine, option, kind=kind), runs)["bids"]
        for engine, runs in (("pyflink", 1), ("tailrace", 3))
    )
    print(f"\nMerely reading every column of the bids takes Flink {flink:.2f} s and tailrace {ours:.2f} s.")
