import pytest

from tailrace.common.connectors.filesystem import reader
from tests.support.files import Files


@pytest.fixture
def table(tmp_path):
    def table(content, columns, format="csv", options=None):
        (tmp_path / "data").write_bytes(content if isinstance(content, bytes) else content.encode())
        return Files(tmp_path / "data", columns, format, options)

    return table


@pytest.fixture
def tiny_blocks(monkeypatch):
    """A read that is `small` then takes a record or two."""
    monkeypatch.setattr(reader, "_GLANCE_BYTES", 7)
