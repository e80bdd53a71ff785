import enum


class SqlDialect(enum.IntEnum):
    DEFAULT = 0
    HIVE = 1
