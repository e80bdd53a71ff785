"""S3, and servers that speak its protocol. Only these options can be imported without the extra."""

from __future__ import annotations

import re
from typing import Any

from tailrace.common import options
from tailrace.common.config import declare
from tailrace.common.options import Option


def _endpoint(text: str) -> str:
    if not re.fullmatch(r"(https?://)?([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/[\w./-]*)?", text):
        raise ValueError("an address such as 'https://s3.example.com' or 'http://localhost:9000'")
    return text


ENDPOINT = declare("s3.endpoint", _endpoint, "", "The address of the server. By default AWS_ENDPOINT_URL, or Amazon's.")
REGION = declare("s3.region", str, "", "By default AWS_REGION, or the profile's.", formerly="s3.endpoint.region")
PATH_STYLE = declare(
    "s3.path.style.access",
    options.boolean,
    False,
    "Always name the bucket in the path, not in the host. That is done anyway for a server other than Amazon's.",
    formerly="s3.path-style-access",
)
ACCESS_KEY = declare(
    "s3.access-key",
    str,
    "",
    "By default AWS_ACCESS_KEY_ID, a profile, or the machine's role.",
    formerly="s3.access.key",
)
SECRET_KEY = declare("s3.secret-key", str, "", "The secret of that key.", formerly="s3.secret.key")
SESSION_TOKEN = declare("s3.session-token", str, "", "For a temporary key.", formerly="s3.session.token")
USE_TLS = declare(
    "s3.connection.ssl.enabled",
    options.boolean,
    True,
    "Whether an endpoint without http:// or https:// is reached over TLS.",
    formerly="s3.ssl.enabled",
)
RETRY_TIMEOUT = declare(
    "s3.retry-timeout",
    options.duration_ms,
    120_000,
    "How long a request is repeated while the server is away. At most 10 s if it has never answered.",
)
OPTIONS: list[Option[Any]] = [
    *(ENDPOINT, REGION, PATH_STYLE, ACCESS_KEY, SECRET_KEY, SESSION_TOKEN, USE_TLS, RETRY_TIMEOUT)
]
