"""Where PyFlink keeps its rows."""

from tailrace.common.row import Row, RowKind

__all__ = ["Row", "RowKind"]
