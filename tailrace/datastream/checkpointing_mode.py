"""Where PyFlink keeps this name."""

from tailrace.datastream.checkpoint_config import CheckpointingMode

__all__ = ["CheckpointingMode"]
