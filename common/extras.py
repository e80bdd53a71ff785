"""Heavy clients are pip extras, which are imported only by those who use them."""

from __future__ import annotations

from importlib.util import find_spec

from tailrace.common.errors import SqlError

_MODULES = {"kafka": "confluent_kafka", "postgres": "psycopg", "ray": "ray", "s3": "botocore"}


def require(extra: str, user: str) -> None:
    """Call it before importing the extra's module. `user` is what needs it, as in "The 'kafka' connector"."""
    if find_spec(_MODULES[extra]) is None:
        raise SqlError(f"{user} needs a package that is not installed.", f"Run: pip install 'tailrace[{extra}]'")
