"""A connection to a cluster on this machine, and finding those that the user has running."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import zmq

from tailrace.common import messages
from tailrace.common.errors import JobError
from tailrace.common.folders import state_folder
from tailrace.common.network import Network, Socket

_CHECK_EVERY_MS = 100


class Cluster:
    """Its sockets are in a folder that only the user can enter, and need the secret that is kept there."""

    def __init__(self, folder: Path, secret: str) -> None:
        self.folder = folder
        self.secret = secret
        self.address = f"ipc://{folder}/jobmanager"
        self._network = Network(secret)
        self._requests = self.connect()
        self._sending = threading.Lock()

    def connect(self) -> Socket:
        """A socket to the job manager, for one thread."""
        return self._network.connect(zmq.DEALER, self.address)

    @property
    def is_lost(self) -> bool:
        return not self.folder.exists()

    def send(self, message: messages.Message) -> None:
        """Send a message that needs no answer, from any thread."""
        with self._sending:
            self._requests.send(messages.encode(message))

    def next_message(self, socket: Socket, timeout_s: float = math.inf) -> messages.Message | None:
        """None if the cluster is lost or the time runs out first."""
        deadline = time.monotonic() + timeout_s
        while not socket.poll(_CHECK_EVERY_MS):
            if self.is_lost or time.monotonic() > deadline:
                return None
        return messages.decode(socket.recv())

    def ask(self, question: messages.Message, timeout_s: float = math.inf) -> messages.Message | None:
        with self.connect() as socket:
            socket.send(messages.encode(question))
            return self.next_message(socket, timeout_s)

    def take_checkpoint(self, request: messages.TakeCheckpoint) -> str:
        """Returns its path, or that of its savepoint."""
        answer = self.ask(request)
        if not isinstance(answer, messages.CheckpointTaken) or answer.error:
            raise JobError(f"No checkpoint was taken. {getattr(answer, 'error', 'The job manager has gone.')}")
        return answer.path

    def announce(self) -> None:
        """Let commands in other terminals reach this cluster."""
        (self.folder / "secret").touch(mode=0o600)
        (self.folder / "secret").write_text(self.secret)
        links = state_folder() / "clusters"
        links.mkdir(exist_ok=True)
        for stale in (link for link in links.iterdir() if not link.exists()):
            stale.unlink(missing_ok=True)
        (links / self.folder.name).symlink_to(self.folder)


def announced_clusters() -> Iterator[Cluster]:
    for link in (state_folder() / "clusters").glob("*"):
        try:
            # The name of a folder that is gone may have been taken by another user.
            if link.stat().st_uid == link.lstat().st_uid:
                yield Cluster(link.resolve(), (link / "secret").read_text())
        except FileNotFoundError:
            continue
