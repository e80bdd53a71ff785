"""The keywords that some functions take. Each one's value is its SQL."""

from enum import Enum


class TimeIntervalUnit(Enum):
    YEAR = "YEAR"
    QUARTER = "QUARTER"
    MONTH = "MONTH"
    WEEK = "WEEK"
    DAY = "DAY"
    HOUR = "HOUR"
    MINUTE = "MINUTE"
    SECOND = "SECOND"
    MILLISECOND = "MILLISECOND"
    MICROSECOND = "MICROSECOND"


class JsonType(Enum):
    VALUE = "VALUE"
    SCALAR = "SCALAR"
    ARRAY = "ARRAY"
    OBJECT = "OBJECT"


class JsonExistsOnError(Enum):
    TRUE = "TRUE"
    FALSE = "FALSE"
    UNKNOWN = "UNKNOWN"
    ERROR = "ERROR"


class JsonValueOnEmptyOrError(Enum):
    NULL = "NULL"
    ERROR = "ERROR"
    DEFAULT = "DEFAULT"


class JsonQueryWrapper(Enum):
    WITHOUT_ARRAY = "WITHOUT ARRAY"
    CONDITIONAL_ARRAY = "CONDITIONAL ARRAY"
    UNCONDITIONAL_ARRAY = "UNCONDITIONAL ARRAY"


class JsonQueryOnEmptyOrError(Enum):
    NULL = "NULL"
    EMPTY_ARRAY = "EMPTY ARRAY"
    EMPTY_OBJECT = "EMPTY OBJECT"
    ERROR = "ERROR"


class JsonOnNull(Enum):
    NULL = "NULL"
    ABSENT = "ABSENT"


TimePointUnit = TimeIntervalUnit
