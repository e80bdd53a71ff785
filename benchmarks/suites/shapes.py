"""Whether the time for a row depends on the shape of the input."""

from collections.abc import Iterator
from statistics import geometric_mean

from suites.workspace import Workspace, print_table, seconds

SOME = "--only=q0,q4,q5,q17,q20"


def shapes(workspace: Workspace) -> None:
    """tailrace's time for a row, against the usual"""
    print_table(["Input", "Queries", "Usual (ns an event)", "This (ns an event)", "Ratio"], _rows(workspace))


def _rows(workspace: Workspace) -> Iterator[list]:
    events = workspace.events

    def each_event(*options: str, events: int = events, files: int = 2) -> dict[str, float]:
        command = workspace.bench("tailrace", *options, data=workspace.data(events, files=files))
        times = seconds(command, runs=3 if events == workspace.events else 1)
        return {name: time / events * 1e9 for name, time in times.items()}

    def row(shape: str, usual: dict[str, float], this: dict[str, float]) -> list:
        usual_ns, this_ns = geometric_mean(usual.values()), geometric_mean(this.values())
        return [shape, ", ".join(usual), round(usual_ns), round(this_ns), this_ns / usual_ns]

    usual, alone = each_event(SOME), "--parallelism=1"
    yield row("ten times the data", usual, each_event(SOME, events=10 * events))
    yield row("200 small files", usual, each_event(SOME, files=200))
    yield row("one big file, at parallelism 1", each_event(SOME, alone), each_event(SOME, alone, files=1))

    def grouped(key: str, events: int) -> dict[str, float]:
        query = f"SELECT {key} AS k, COUNT(*) AS n, SUM(price) AS total, MAX(price) AS highest FROM bid GROUP BY {key}"
        return each_event(workspace.queries(grouped=query), events=events)

    # The same arithmetic gives ten thousand keys, one, or ten million.
    key = "MOD(auction * 7919 + bidder * 104729 + price, {})".format
    yield row("one hot key", grouped(key(10**4), events), grouped(key(1), events))
    yield row("ten million keys", grouped(key(10**4), 10 * events), grouped(key(10**7), 10 * events))
