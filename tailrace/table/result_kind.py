import enum


class ResultKind(enum.IntEnum):
    SUCCESS = 0
    SUCCESS_WITH_CONTENT = 1
