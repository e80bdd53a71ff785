"""Every function of Flink is known by name, and the reference pages are up to date."""

import runpy
from pathlib import Path

import pytest

from tailrace.common import connectors
from tailrace.common.errors import SqlError
from tests.support.expressions import Expression

ROOT = Path(__file__).parents[2]


def is_known(name):
    try:
        Expression(f"`{name}`(a)", "a INT")
    except SqlError as error:
        return not error.cause.startswith("There is no function")
    return True


def test_every_function_of_flink_is_bound_or_refused_with_a_reason():
    names = (ROOT / "tests/conformance/functions/BUILTINS.txt").read_text().split()
    assert [name for name in [*names, "MADE_UP"] if not is_known(name)] == ["MADE_UP"]


@pytest.mark.parametrize("name", ["functions.md", "options.md"])
def test_the_reference_page_is_up_to_date(name, monkeypatch):
    monkeypatch.setattr(connectors, "__path__", connectors.__path__[:1])  # Without those that tests add.
    page = runpy.run_path(str(ROOT / "docs/generate_reference.py"))["PAGES"][name]
    assert (ROOT / "docs" / name).read_text(encoding="utf-8") == page(), "Run docs/generate_reference.py."
