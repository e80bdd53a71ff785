"""Where PyFlink keeps this name."""

from tailrace.common.streaming.contexts import TimerService

__all__ = ["TimerService"]
