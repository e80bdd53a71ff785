"""The names that PyFlink keeps in this module. An environment has one catalog, which lives in memory."""

from tailrace.table.resolved_schema import Column, ResolvedSchema, UniqueConstraint, WatermarkSpec

__all__ = ["Column", "ResolvedSchema", "UniqueConstraint", "WatermarkSpec"]
