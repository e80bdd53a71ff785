"""Common reasons to repeat an asynchronous call."""

from collections.abc import Sized


def empty_result_predicate(result: Sized | None) -> bool:
    return not result


def has_exception_predicate(error: Exception | None) -> bool:
    return isinstance(error, Exception)


def exception_type_predicate(error: Exception, expected_error_type: type[Exception]) -> bool:
    return issubclass(type(error), expected_error_type)
