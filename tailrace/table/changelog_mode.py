from __future__ import annotations

import enum


class ChangelogMode(enum.Enum):
    """The kinds of change that a stream of Rows may carry."""

    INSERT_ONLY = "+I"
    UPSERT = "+I, +U, -D"
    ALL = "+I, -U, +U, -D"

    @staticmethod
    def insert_only() -> ChangelogMode:
        return ChangelogMode.INSERT_ONLY

    @staticmethod
    def upsert() -> ChangelogMode:
        """An update replaces the row with its primary key."""
        return ChangelogMode.UPSERT

    @staticmethod
    def all() -> ChangelogMode:
        return ChangelogMode.ALL
