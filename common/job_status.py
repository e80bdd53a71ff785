"""Where PyFlink keeps this name."""

from tailrace.common.job_client import JobStatus

__all__ = ["JobStatus"]
