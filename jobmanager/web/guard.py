"""Who is answered."""

from __future__ import annotations

import hmac
import ipaddress
import re
from http import HTTPStatus
from typing import NamedTuple

from tailrace.jobmanager.web.protocol import Refusal, Request

_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d{1,5})?", re.ASCII)


class Guard(NamedTuple):
    token: str
    hosts: frozenset[str]

    def check_place(self, request: Request) -> None:
        """Keeps out other sites' pages, also those whose name has been pointed at this machine."""
        authority = ",".join(request.headers.get_all("Host", [])).strip().lower()
        host = _host_of(authority)
        if not (host == "localhost" or host in self.hosts or _is_number(host)):
            raise Refusal(
                HTTPStatus.FORBIDDEN, "The dashboard is not known by this name. Add it to --rest-allowed-hosts."
            )
        for origin in request.headers.get_all("Origin", []):
            scheme, _, page = origin.strip().lower().partition("://")
            # A proxy may have replaced the Host. On this machine, another port is another program.
            proxied = (name := _host_of(page)) in self.hosts and name != "localhost" and not _is_number(name)
            if scheme not in ("http", "https") or not (page == authority or proxied):
                raise Refusal(HTTPStatus.FORBIDDEN, "Pages of other sites may not call the dashboard.")

    def check_token(self, request: Request) -> None:
        """There is no cookie, so a browser never adds the token to a request that another site has caused."""
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), self.token.encode()):
            raise Refusal(
                HTTPStatus.UNAUTHORIZED,
                "Send the header `Authorization: Bearer TOKEN`. `tailrace dashboard --token` prints the token.",
                ("WWW-Authenticate", "Bearer"),
            )


def _host_of(authority: str) -> str:
    return found[1] or found[2] if (found := _AUTHORITY.fullmatch(authority)) else ""


def _is_number(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
