"""WHERE, HAVING and QUALIFY."""

from __future__ import annotations

from tailrace.common.plan.filtering import filtered
from tailrace.jobmanager.binder.scope import Scope
from tailrace.jobmanager.sql import Syntax


def apply_filter(scope: Scope, condition: Syntax, clause: str) -> None:
    """Replace the scope's node by one with only the rows that meet the condition."""
    bound = scope.condition(condition, clause)
    scope.node = filtered(scope.node, bound)
