"""Where PyFlink keeps this name."""

from tailrace.common.job_client import CompletableFuture

__all__ = ["CompletableFuture"]
