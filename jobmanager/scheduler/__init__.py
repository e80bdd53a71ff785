"""Seeing jobs through. These are state machines without I/O: each takes an event and returns messages to send."""

from tailrace.jobmanager.scheduler.scheduler import Scheduler

__all__ = ["Scheduler"]
