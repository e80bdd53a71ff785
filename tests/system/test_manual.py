"""Runs the examples, and the snippets of the README, the tutorial and the page on Python.

A `console` block is a session: its commands are run, and must print the other lines. Code must be part of an example
that such a command runs, or else a whole Python program.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import PATIENCE_S, ROOT

PAGES = {"README.md": ".", "docs/tutorial.md": "examples/tutorial", "docs/python.md": "."}
"""With the folder that the reader is in."""
RUN_ELSEWHERE = {
    "join_sockets.py": "tests/datastream/test_cluster.py",
    "orders": "tests/system/test_orders_example.py",
}


def blocks(page, *kinds):
    found = re.findall(r"^```(\w*)\n(.*?)^```$", (ROOT / page).read_text(encoding="utf-8"), re.M | re.S)
    return [text for kind, text in found if kind in kinds or not kinds]


def sessions(page):
    return [step for text in blocks(page, "console") for step in re.findall(r"^\$ (.*)\n([^$]*)", text, re.M)]


def files_run_by(page):
    words = (word for command, _ in sessions(page) for word in command.split())
    return {ROOT / PAGES[page] / word for word in words if word.endswith((".sql", ".py"))}


def run(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=PATIENCE_S)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("page", PAGES)
def test_each_snippet_runs_and_prints_what_the_page_shows(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for command, shown in sessions(page):
        assert run(["sh", "-c", command], tmp_path / PAGES[page]) == shown, command
    examples = "".join(path.read_text(encoding="utf-8") for path in files_run_by(page))
    for code in blocks(page, "sql"):
        assert code in examples
    for code in blocks(page, "python"):
        assert code in examples or run([sys.executable, "-c", code], tmp_path)
    assert blocks(page) == blocks(page, "console", "sql", "python", "sh") != []


def test_the_two_commands_of_the_readme_are_those_that_are_tested():
    (commands,) = blocks("README.md", "sh")
    assert [line.split("#")[0].split() for line in commands.splitlines()] == [["make", "example"], ["make", "test"]]
    example = run(["make", "--dry-run", "--no-print-directory", "example"], ROOT).splitlines()[-1]
    assert any(command.startswith(example.rpartition("bin/")[2]) for command, _ in sessions("README.md"))


def test_every_example_is_run():
    tested = set().union(*map(files_run_by, PAGES))
    for path in [*(ROOT / "examples").rglob("*.sql"), *(ROOT / "examples").rglob("*.py")]:
        name = path.relative_to(ROOT / "examples").parts[0]
        assert path in tested or f"examples/{name}" in (ROOT / RUN_ELSEWHERE[name]).read_text()


def test_the_links_between_pages_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("benchmarks/*.md")]:
        for target, heading in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name}: {target}"
            if heading:
                titles = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
                anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
                assert heading in anchors, f"{page.name}: {target}#{heading}"
