"""Where PyFlink keeps this name."""

from tailrace.common.job_client import JobExecutionResult

__all__ = ["JobExecutionResult"]
