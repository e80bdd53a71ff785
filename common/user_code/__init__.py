"""The user's own Python: how it is named, how it reaches a worker, and how its errors read."""

from tailrace.common.user_code.failures import FAILURES, UserCodeError, user_error
from tailrace.common.user_code.shipping import Code, dumps, name_of, pack, ship

__all__ = ["FAILURES", "Code", "UserCodeError", "dumps", "name_of", "pack", "ship", "user_error"]
