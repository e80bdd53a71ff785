"""Where PyFlink keeps this name."""

from tailrace.common.job_client import JobID

__all__ = ["JobID"]
