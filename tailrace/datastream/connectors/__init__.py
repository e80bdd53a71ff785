"""Sources and sinks for `from_source` and `sink_to`."""

from tailrace.datastream.connectors.base import Sink, Source

__all__ = ["Sink", "Source"]
