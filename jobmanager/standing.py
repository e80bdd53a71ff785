"""A job manager that stands by itself: `tailrace jobmanager`."""

from __future__ import annotations

import logging
from pathlib import Path

import zmq

from tailrace.common.addresses import TcpAddress, shown
from tailrace.common.config import Config
from tailrace.common.errors import TailraceError
from tailrace.common.network import Network, bound_address
from tailrace.common.secret import ensure_secret
from tailrace.jobmanager.keeper import Standing
from tailrace.jobmanager.server import Server
from tailrace.jobmanager.state_dir import StateDir
from tailrace.jobmanager.web import Dashboard

_log = logging.getLogger("tailrace.jobmanager")


def serve(
    bind: str, state_dir: Path, secret_file: Path, checkpoint_dir: str | None, heartbeat_timeout_s: float, rest: Config
) -> None:
    address, secret = str(TcpAddress.parse(bind)), ensure_secret(secret_file)
    # First, so that one that is started twice by mistake does not drive out the one that runs.
    socket = Network(secret).listen(zmq.ROUTER, address)
    dashboard = Dashboard(bound_address(socket), secret)
    _log.info("The dashboard is at %s (`tailrace dashboard` prints a link with its token).", dashboard.open(rest).url)
    try:
        state = StateDir(state_dir, secret)
        state.take_over(heartbeat_timeout_s + 1)
        standing = Standing(state, checkpoint_dir or str(state_dir / "checkpoints"), int(heartbeat_timeout_s * 1000))
        server = Server(socket, dashboard, standing)
        _log.info("The job manager listens on %s, with its state in %s.", shown(bound_address(socket)), state_dir)
        server.run()
    except OSError as error:
        raise TailraceError(f"The state directory {state_dir} cannot be used: {error}") from None
