"""Sources and sinks for `from_source` and `sink_to`."""

from tailrace.datastream.connectors.base import DeliveryGuarantee, Sink, Source

__all__ = ["DeliveryGuarantee", "Sink", "Source"]
