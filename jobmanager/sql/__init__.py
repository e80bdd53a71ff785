"""Flink SQL's syntax."""

from tailrace.jobmanager.sql.parser import parse_expression, parse_name, parse_script, parse_statement, parse_type
from tailrace.jobmanager.sql.syntax import Syntax

__all__ = ["Syntax", "parse_expression", "parse_name", "parse_script", "parse_statement", "parse_type"]
