"""Where PyFlink keeps this name."""

from tailrace.common.streaming.output_tag import OutputTag

__all__ = ["OutputTag"]
