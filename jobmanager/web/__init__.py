"""The dashboard, its JSON API and the metrics. They run on threads of their own, as a client of the job manager."""

from __future__ import annotations

import hmac
from pathlib import Path

from tailrace.common import messages, rest
from tailrace.common.addresses import TcpAddress, endpoint, is_tcp, shown
from tailrace.common.config import Config
from tailrace.common.errors import TailraceError
from tailrace.common.network import Network
from tailrace.common.secret import ensure_secret

_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Dashboard:
    """It costs nothing, and has no port, until it is opened."""

    def __init__(self, job_manager: str, secret: str) -> None:
        self._job_manager, self._secret = job_manager, secret
        self._link: messages.DashboardLink | None = None

    def open(self, config: Config) -> messages.DashboardLink:
        if self._link is None:
            from tailrace.jobmanager.web import api, backend, guard, listener

            host, token = rest.BIND_ADDRESS.read(config), self._token(rest.TOKEN_FILE.read(config))
            site = api.Site(
                guard.Guard(token, frozenset([host, *rest.ALLOWED_HOSTS.read(config)])),
                backend.Backend(Network(self._secret), self._own_address()),
            )
            port = listener.start(host, rest.PORT.read(config), site.answer)
            self._link = messages.DashboardLink(f"http://{shown(_reachable(host, port))}/", token)
        return self._link

    def _own_address(self) -> str:
        if not is_tcp(self._job_manager):
            return self._job_manager
        host, ports = TcpAddress.parse(self._job_manager)
        return _reachable(host, ports[0])

    def _token(self, file: str) -> str:
        """It travels in plain HTTP, so it must not lead to the secret, with which one can run code."""
        if not file:
            return hmac.digest(self._secret.encode(), b"dashboard token", "sha256")[:20].hex()
        if (token := ensure_secret(Path(file))) == self._secret:
            raise TailraceError(f"{file} holds the cluster's secret.\n  Give the dashboard a token file of its own.")
        return token


def _reachable(host: str, port: int) -> str:
    return endpoint(_LOOPBACK_FOR.get(host, host), port)
