"""The kinds of stream, where PyFlink keeps them."""

from tailrace.datastream.connected import BroadcastConnectedStream, BroadcastStream, ConnectedStreams
from tailrace.datastream.keyed import KeyedStream
from tailrace.datastream.results import CloseableIterator
from tailrace.datastream.settings import DataStreamSink
from tailrace.datastream.stream import DataStream
from tailrace.datastream.windowed import AllWindowedStream, WindowedStream

__all__ = [
    "AllWindowedStream",
    "BroadcastConnectedStream",
    "BroadcastStream",
    "CloseableIterator",
    "ConnectedStreams",
    "DataStream",
    "DataStreamSink",
    "KeyedStream",
    "WindowedStream",
]
