import pytest

from tailrace.client.session import Session
from tailrace.jobmanager.sql import parse_name
from tests.support import simulation


@pytest.fixture
def register(monkeypatch):
    """Makes functions known, by their keywords, to the simulations that follow."""
    functions = {}

    def session():
        made = Session()
        for name, function in functions.items():
            made.catalog.add_function(parse_name(name), function.declaration, "temporary")
        return made

    monkeypatch.setattr(simulation, "Session", session)
    return functions.update
