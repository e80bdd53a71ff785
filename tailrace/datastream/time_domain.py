"""Where PyFlink keeps this name."""

from tailrace.common.streaming.contexts import TimeDomain

__all__ = ["TimeDomain"]
