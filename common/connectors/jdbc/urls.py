"""JDBC URLs. They may hold passwords, so no error quotes one."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, unquote_plus

from tailrace.common.errors import SqlError

_POSTGRES = re.compile(r"jdbc:postgresql:(?://(?P<hosts>[^/?]*)/?)?(?P<database>[^?]*)(?:\?(?P<query>.*))?", re.DOTALL)
_HOST = re.compile(r"(?:\[(?P<v6>[0-9a-fA-F:.]+)\]|(?P<name>[\w.-]*))(?::(?P<port>[0-9]{1,5}))?")
_EXAMPLE = "Write it as 'jdbc:postgresql://host:5432/database', with the options 'username' and 'password'."

_LIBPQ_NAMES = {
    **{name: name for name in ("user", "password", "options")},
    **{name: name for name in ("sslmode", "sslcert", "sslkey", "sslrootcert", "sslpassword")},
    "ApplicationName": "application_name",
    "channelBinding": "channel_binding",
    "connectTimeout": "connect_timeout",
    "gssEncMode": "gssencmode",
    "kerberosServerName": "krbsrvname",
    "loginTimeout": "connect_timeout",
    "requireAuth": "require_auth",
    "sslNegotiation": "sslnegotiation",
}
_SERVER_TYPES = {
    **dict.fromkeys(["primary", "master"], "primary"),
    **dict.fromkeys(["secondary", "slave"], "standby"),
    **dict.fromkeys(["preferSecondary", "preferSlave"], "prefer-standby"),
}
_DEFAULTS = {
    "application_name": "tailrace",
    "client_encoding": "UTF8",
    "connect_timeout": "10",
    # Without these, a server whose machine has vanished would be waited for for two hours.
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
}


@dataclass(frozen=True)
class PostgresServer:
    parameters: dict[str, str] = field(repr=False)
    """As libpq names them."""
    search_path: str

    def __str__(self) -> str:
        places = zip(self.parameters["host"].split(","), self.parameters["port"].split(","), strict=True)
        return f"PostgreSQL at {','.join(map(':'.join, places))}/{self.parameters['dbname']}"


@dataclass(frozen=True)
class SqliteFile:
    path: str

    def __str__(self) -> str:
        return f"SQLite's file {self.path}"


def address_of(url: str, username: str, password: str, folder: str) -> PostgresServer | SqliteFile:
    if url.startswith("jdbc:sqlite:"):
        return _sqlite(url.removeprefix("jdbc:sqlite:").partition("?")[0], folder)
    if not (parts := _POSTGRES.fullmatch(url)):
        raise SqlError("The option 'url' must start with jdbc:postgresql: or jdbc:sqlite:.", _EXAMPLE)
    hosts = [found for each in (parts["hosts"] or "").split(",") if (found := _HOST.fullmatch(each))]
    if len(hosts) <= (parts["hosts"] or "").count(",") or re.search("[@;&=]", parts["database"]):
        raise SqlError("The option 'url' does not name a host, a port and a database.", _EXAMPLE)
    query = dict(parse_qsl(parts["query"] or "", keep_blank_values=True))
    parameters = {
        **_DEFAULTS,
        "host": ",".join(host["v6"] or host["name"] or "localhost" for host in hosts),
        "port": ",".join(host["port"] or "5432" for host in hosts),
        "dbname": unquote_plus(parts["database"]),
        **{key: value for key, value in (("user", username), ("password", password)) if value},
        **_libpq_parameters(query),
    }
    return PostgresServer(parameters, query.get("currentSchema", ""))


def _libpq_parameters(query: dict[str, str]) -> dict[str, str]:
    """The rest tune Java's driver, which itself passes over names that it does not know."""
    parameters = {"target_session_attrs": _SERVER_TYPES.get(query.get("targetServerType", ""), "any")}
    trusts_anyone = query.get("sslfactory") == "org.postgresql.ssl.NonValidatingFactory"
    if query.get("ssl", "false").lower() != "false":
        parameters["sslmode"] = "require" if trusts_anyone else "verify-full"
    if query.get("loadBalanceHosts", "").lower() == "true":
        parameters["load_balance_hosts"] = "random"
    for name, value in query.items():
        if name in _LIBPQ_NAMES:
            parameters[_LIBPQ_NAMES[name]] = value
        elif name.lower().startswith("ssl") and name != "ssl" and not (name == "sslfactory" and trusts_anyone):
            raise SqlError(
                f"The option 'url' has the parameter {name}, which is not supported.",
                "Set up TLS with sslmode, sslrootcert, sslcert and sslkey.",
            )
    return parameters


def _sqlite(location: str, folder: str) -> SqliteFile:
    path = unquote(re.sub(r"^file:(//(localhost)?)?", "", location)) if location.startswith("file:") else location
    if path in ("", ":memory:") or "\0" in path:
        raise SqlError("The option 'url' must name a file, which all workers share.", "Use 'jdbc:sqlite:shop.db'.")
    return SqliteFile(os.path.join(folder, path))
