"""A file, or a folder of files, in any format."""

from tailrace.common.connectors import Connector
from tailrace.common.connectors.filesystem.settings import OPTIONS
from tailrace.common.connectors.filesystem.sink import FileSink
from tailrace.common.connectors.filesystem.source import FileSource

CONNECTOR = Connector("A file, or a folder of files, in any format.", OPTIONS, FileSource, FileSink)
