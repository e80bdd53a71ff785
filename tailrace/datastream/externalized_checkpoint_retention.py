"""Where PyFlink keeps this name."""

from tailrace.datastream.checkpoint_config import ExternalizedCheckpointRetention

__all__ = ["ExternalizedCheckpointRetention"]
