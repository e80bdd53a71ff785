"""Follows the jobs by listening to all that the job manager hears and says. It does no I/O, and decides nothing."""

from tailrace.jobmanager.monitoring.monitor import Monitor

__all__ = ["Monitor"]
