"""HTTP's requests and responses, as plain values."""

from __future__ import annotations

from email.message import Message
from http import HTTPStatus
from typing import NamedTuple

import msgspec


class Request(NamedTuple):
    method: str
    path: str
    query: dict[str, str]
    headers: Message
    body: bytes


class Response(NamedTuple):
    body: bytes
    content_type: str
    status: HTTPStatus = HTTPStatus.OK
    headers: tuple[tuple[str, str], ...] = ()

    @staticmethod
    def of(value: object, status: HTTPStatus = HTTPStatus.OK) -> Response:
        return Response(msgspec.json.encode(value) + b"\n", "application/json", status)


class Refusal(Exception):
    def __init__(self, status: HTTPStatus, cause: str, *headers: tuple[str, str]) -> None:
        self.response = Response.of({"error": cause}, status)._replace(headers=headers)
