"""The options of the dashboard and its API."""

from __future__ import annotations

import re

from tailrace.common import options
from tailrace.common.addresses import TcpAddress
from tailrace.common.config import Config, declare
from tailrace.common.errors import TailraceError
from tailrace.common.options import Option

_HOST = re.compile(r"[\w-]{1,63}(\.[\w-]{1,63})*|([0-9a-f]{0,4}:){2,7}[0-9a-f]{0,4}", re.ASCII)


def _ports(text: str) -> tuple[int, ...]:
    try:
        return tuple(TcpAddress.parse(f"localhost:{text.strip()}").ports)
    except TailraceError:
        raise ValueError("a port such as '8081', a range such as '8081-8090', or '0' for any that is free") from None


def _host(text: str) -> str:
    if not _HOST.fullmatch(host := text.lower().strip(" []")):
        raise ValueError("a host such as 'streams.example.com' or '10.0.0.5', without a scheme or a port")
    return host


def _hosts(text: str) -> tuple[str, ...]:
    return tuple(_host(each) for each in re.split(r"[,;]", text) if each.strip())


PORT = declare(
    "rest.port",
    _ports,
    (*range(8081, 8091), 0),
    "The dashboard's port, or a range. By default the first that is free from 8081 on. Setting it makes an embedded "
    "cluster serve the dashboard.",
)
BIND_ADDRESS = declare("rest.bind-address", _host, "127.0.0.1", "Where the dashboard listens.")
ALLOWED_HOSTS: Option[tuple[str, ...]] = declare(
    "rest.allowed-hosts",
    _hosts,
    (),
    "The names by which the dashboard may be called, besides localhost and IP addresses. Commas separate them.",
)
TOKEN_FILE = declare(
    "rest.token-file",
    options.local_path,
    "",
    "A file with the dashboard's token, which is made if it is missing. By default the token is derived from the "
    "cluster's secret.",
)


def settings_in(config: Config) -> dict[str, str]:
    """Checked, and fit for a process with another working folder."""
    chosen = [option for option in (PORT, BIND_ADDRESS, ALLOWED_HOSTS, TOKEN_FILE) if option.name in config]
    settings = {option.name: config[option.name] for option in chosen}
    options.check(settings, chosen, "The dashboard")
    return settings | ({TOKEN_FILE.name: options.absolute(path)} if (path := TOKEN_FILE.read(config)) else {})
