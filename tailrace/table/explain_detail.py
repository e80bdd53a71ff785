import enum


class ExplainDetail(enum.IntEnum):
    """Taken for PyFlink's sake. A plan always shows each operation's kinds of change, and state that grows."""

    ESTIMATED_COST = 0
    CHANGELOG_MODE = 1
    JSON_EXECUTION_PLAN = 2
    PLAN_ADVICE = 3
