"""Collections for the accumulators of aggregate functions."""

from tailrace.common.udf.views import DataView, ListView, MapView

__all__ = ["DataView", "ListView", "MapView"]
