"""What each address answers. docs/dashboard.md describes it for users."""

from __future__ import annotations

import os
import re
import threading
import time
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import Annotated

import msgspec

from tailrace.common import messages, options
from tailrace.common.observations import JobReport
from tailrace.jobmanager.web import metrics
from tailrace.jobmanager.web.backend import Backend, Call
from tailrace.jobmanager.web.guard import Guard
from tailrace.jobmanager.web.masking import masked_text, presentable
from tailrace.jobmanager.web.protocol import Refusal, Request, Response

_MOST_LOG_LINES = 1000
_SAVEPOINT_TIMEOUT_S = 3600.0
_HEALTH_HOLDS_S = 1.0
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class Site:
    def __init__(self, guard: Guard, backend: Backend) -> None:
        self._guard, self._backend = guard, backend
        self._files = {
            "/" if path.name == "index.html" else f"/{path.name}": Response(path.read_bytes(), f"{kind}; charset=utf-8")
            for path in (Path(__file__).parent / "static").iterdir()
            if (kind := _TYPES.get(path.suffix))
        }
        self._checking = threading.Lock()
        self._health = 0.0, Response.of(None)

    def answer(self, request: Request) -> Response:
        self._guard.check_place(request)
        if request.path in self._files or request.path == "/health":
            _expect("GET", request)
            return self._files.get(request.path) or self._check_health()
        self._guard.check_token(request)
        for method, pattern, respond in _ROUTES:
            if found := re.fullmatch(pattern, request.path):
                _expect(method, request)
                with self._backend.call() as call:
                    return respond(call, request, *(_find(call, job) for job in found.groups()))
        raise Refusal(HTTPStatus.NOT_FOUND, "There is nothing at this address.")

    def _check_health(self) -> Response:
        """Anybody may ask, so the scheduler is troubled at most once a second."""
        with self._checking:
            until, response = self._health
            if time.monotonic() >= until:
                try:
                    with self._backend.call() as call:
                        call.task_managers()
                    response = Response.of({"status": "ok"})
                except Refusal as refusal:
                    response = refusal.response
                self._health = time.monotonic() + _HEALTH_HOLDS_S, response
            return response


def _expect(method: str, request: Request) -> None:
    allowed = ["GET", "HEAD"] if method == "GET" else [method]
    if request.method not in allowed:
        raise Refusal(HTTPStatus.METHOD_NOT_ALLOWED, f"This address takes {method}.", ("Allow", ", ".join(allowed)))


def _find(call: Call, job: str) -> messages.JobStatus:
    for status in call.jobs():
        if status.job == job:
            return status
    raise Refusal(HTTPStatus.NOT_FOUND, "The job manager knows no job with this id.")


def _list_jobs(call: Call, _request: Request) -> Response:
    jobs = [status.plain() | {"summary": report and _summary(report)} for status, report in call.overview()]
    return Response.of(presentable({"jobs": jobs}))


def _summary(report: JobReport) -> dict[str, object]:
    return {
        "rows_in_per_s": sum(source.figures.rows_out_per_s for source in report.sources),
        "rows_out_per_s": sum(sink.figures.rows_in_per_s for sink in report.sinks),
        "age_ms": report.age_ms,
        "progress": report.progress,
        "findings": report.findings,
    }


def _describe_job(call: Call, _request: Request, status: messages.JobStatus) -> Response:
    return Response.of(presentable(status.plain() | {"report": call.report(status.job)}))


def _read_log(call: Call, request: Request, status: messages.JobStatus) -> Response:
    try:
        start = options.integer(0)(request.query.get("start", "0"))
    except ValueError as wanted:
        raise Refusal(HTTPStatus.BAD_REQUEST, f"`start` must be {wanted}.") from None
    log = call.ask(messages.Log, messages.ReadLog(status.job, start))
    return Response.of(presentable({"lines": log.lines[-_MOST_LOG_LINES:], "end": log.end}))


class _SavepointWish(msgspec.Struct, forbid_unknown_fields=True):
    directory: Annotated[str, msgspec.Meta(max_length=1024)] = ""


def _take_savepoint(call: Call, request: Request, status: messages.JobStatus) -> Response:
    order = messages.TakeCheckpoint(status.job, _directory(request.body))
    taken = call.ask(messages.CheckpointTaken, order, _SAVEPOINT_TIMEOUT_S)
    if taken.error:
        raise Refusal(HTTPStatus.CONFLICT, masked_text(f"No savepoint was taken. {taken.error}"))
    return Response.of({"path": taken.path}, HTTPStatus.CREATED)


def _directory(body: bytes) -> str:
    try:
        text = msgspec.json.decode(body or b"{}", type=_SavepointWish).directory
    except (ValueError, msgspec.DecodeError) as error:
        raise Refusal(HTTPStatus.BAD_REQUEST, f'Send JSON such as {{"directory": "/data"}}. {error}.') from None
    try:
        directory = text and options.location(text)
    except ValueError as wanted:
        raise Refusal(HTTPStatus.BAD_REQUEST, f"The directory must be {wanted}.") from None
    if directory and not (directory.isprintable() and (os.path.isabs(directory) or options.is_remote(directory))):
        raise Refusal(HTTPStatus.BAD_REQUEST, "The directory must begin with / or s3://, and be printable.")
    return directory


def _cancel(call: Call, _request: Request, status: messages.JobStatus) -> Response:
    if status.ended_ms:
        raise Refusal(HTTPStatus.CONFLICT, f"The job is not running: it is {status.phase.lower()}.")
    call.tell(messages.Cancel(status.job))
    # This answer also shows that the order has arrived.
    return Response.of(presentable(_find(call, status.job).plain()), HTTPStatus.ACCEPTED)


def _list_task_managers(call: Call, _request: Request) -> Response:
    return Response.of(presentable({"task_managers": call.task_managers()}))


def _export_metrics(call: Call, _request: Request) -> Response:
    return Response(metrics.exposition(call.overview(), call.task_managers()).encode(), metrics.CONTENT_TYPE)


_ROUTES: list[tuple[str, str, Callable[..., Response]]] = [
    ("GET", "/api/jobs", _list_jobs),
    ("GET", "/api/jobs/([^/]+)", _describe_job),
    ("GET", "/api/jobs/([^/]+)/log", _read_log),
    ("POST", "/api/jobs/([^/]+)/savepoints", _take_savepoint),
    ("POST", "/api/jobs/([^/]+)/cancel", _cancel),
    ("GET", "/api/task-managers", _list_task_managers),
    ("GET", "/metrics", _export_metrics),
]
