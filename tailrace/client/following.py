"""Staying with a job while connections break and job managers come and go."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Iterator
from typing import TypeAlias

from msgspec.structs import replace

from tailrace.client.cluster import Cluster
from tailrace.client.embedded import embedded_cluster
from tailrace.common import messages, options
from tailrace.common.addresses import shown
from tailrace.common.config import Config, declare
from tailrace.common.errors import JobError

PATIENCE = declare(
    "client.timeout",
    options.duration_ms,
    300_000,
    "How long a client waits for the job manager of a running INSERT to come back.",
)

News: TypeAlias = Iterator[tuple[Cluster, messages.Message]]

_MOST_SUBMISSIONS_IN_A_ROW = 5
_ASK_AGAIN_S = 0.5
_ANSWER_TIMEOUT_S = 3.0
_log = logging.getLogger("tailrace")


def news_of(opening: messages.Submit | messages.Follow, cluster: Cluster, is_query: bool, config: Config) -> News:
    """Each message about the job, with the cluster that now has it. Raises JobError if the job is out of reach.

    It ends by itself only for a detached job, once that is accepted.
    """
    if isinstance(opening, messages.Submit) and not cluster.is_standing:
        return _resubmitting(opening, cluster, is_query)
    return _reconnecting(opening, cluster, is_query, PATIENCE.read(config) / 1000)


def _resubmitting(request: messages.Submit, cluster: Cluster, is_query: bool) -> News:
    """If an embedded job manager dies, a new one takes the job up from its latest checkpoint."""
    submissions = 0.0
    while True:
        began = time.monotonic()
        with cluster.talk() as conversation:
            conversation.send(request)
            while message := conversation.receive():
                request = replace(request, job=message.job) if isinstance(message, messages.Accepted) else request
                yield cluster, message
        submissions = max(submissions - (time.monotonic() - began), 0) + 1
        if is_query or submissions >= _MOST_SUBMISSIONS_IN_A_ROW:
            raise JobError("The job manager died.")
        _log.warning("tailrace: The job manager died. The job goes on under a new one.")
        cluster, request = embedded_cluster(), replace(request, again=True)


def _reconnecting(
    opening: messages.Submit | messages.Follow, cluster: Cluster, is_query: bool, patience_s: float
) -> News:
    """A standing cluster keeps the job, whatever happens to us."""
    lost = f"The connection to the job manager at {shown(cluster.address)} was lost"
    heard_at = time.monotonic()
    while True:
        detaching, has_heard = isinstance(opening, messages.Submit) and opening.detached, False
        with cluster.talk(with_sends=True) as conversation:
            conversation.send(opening)
            while message := conversation.receive(
                _ANSWER_TIMEOUT_S if isinstance(opening, messages.Follow) and not has_heard else math.inf
            ):
                has_heard, heard_at = True, time.monotonic()
                opening = messages.Follow(message.job) if isinstance(message, messages.Accepted) else opening
                yield cluster, message
                if detaching:
                    return
        if is_query:
            raise JobError(f"{lost}, and with it rows of the query.")
        if isinstance(opening, messages.Submit):
            raise JobError(f"{lost} during the submission.\n  See with `tailrace list` whether the job has started.")
        if time.monotonic() - heard_at > patience_s:
            raise JobError(
                f"{lost}.\n  The job {opening.job} goes on when the job manager is back: see `tailrace list`."
            )
        if has_heard:
            _log.warning("tailrace: %s. Waiting for it to come back.", lost)
        time.sleep(_ASK_AGAIN_S)
