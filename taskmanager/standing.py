"""A task manager that stands by itself: `tailrace taskmanager`. It joins its job manager whenever that is there."""

from __future__ import annotations

import logging
import os
import secrets
import shutil
import signal
import socket
import threading
from pathlib import Path
from typing import NamedTuple

import zmq

from tailrace.common import processes
from tailrace.common.addresses import TcpAddress, own_host_towards, shown
from tailrace.common.errors import TailraceError
from tailrace.common.folders import socket_folder
from tailrace.common.network import Network, Unreachable
from tailrace.common.secret import read_secret
from tailrace.taskmanager.setup import Setup
from tailrace.taskmanager.supervisor import Supervisor

_TRY_EVERY_S = 0.25
_SHARE_OF_MACHINE = 0.9
_SHARE_FOR_SLOTS = 0.8  # So that a worker notices its own limit, and says which operator is to blame.
_LEAST_SLOT_BYTES = 512 << 20
_log = logging.getLogger("tailrace.taskmanager")


class DataAddress(NamedTuple):
    """Where workers listen for rows, and how others reach them. An empty host is the one towards the job manager."""

    host: str
    ports: range
    advertised_host: str
    advertised_first_port: int

    @staticmethod
    def parse(bind: str, data_ports: str, advertise: str, slots: int) -> DataAddress:
        host, ports = _host_and_ports(bind)
        if data_ports:
            try:
                ports = TcpAddress.parse(f"HOST:{data_ports}").ports
            except TailraceError:
                raise TailraceError(
                    f"`{data_ports}` is no range of ports.\n  Write FIRST-LAST, as in 6200-6207."
                ) from None
        if ports[0] and len(ports) < slots:
            raise TailraceError(
                f"Each of the {slots} slots needs a data port of its own.\n"
                f"  Give a range, such as --data-ports {ports[0]}-{ports[0] + slots - 1}."
            )
        advertised_host, advertised_ports = _host_and_ports(advertise)
        if advertised_ports[0] and not ports[0]:
            raise TailraceError("A port in --advertise stands for the first of --data-ports, so give those too.")
        return DataAddress(host, ports, advertised_host, advertised_ports[0])


def serve(
    job_manager: str, secret_file: Path, slots: int, memory_bytes: int, data: DataAddress | None, grace_s: float
) -> None:
    """Without `data`, rows travel unencrypted through a private folder, so all workers must be on this machine."""
    address, name = str(TcpAddress.parse(job_manager)), f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"
    leaving, stopping = _obey_signals(grace_s)
    if not os.path.exists(secret_file):
        _log.info("Waiting for the secret file %s, which the job manager makes.", secret_file)
    while not os.path.exists(secret_file):
        if leaving.wait(_TRY_EVERY_S):
            return
    memory_bytes = memory_bytes or int(processes.machine_bytes() * _SHARE_OF_MACHINE)
    slot_bytes = max(int(memory_bytes * _SHARE_FOR_SLOTS / slots), _LEAST_SLOT_BYTES)
    supervisor, folder = Supervisor(name, slots, memory_bytes, read_secret(secret_file)), socket_folder()
    supervisor.leaving, supervisor.stopping = leaving, stopping
    try:
        if data and data.host:  # A mistake is to show now, not when the first job comes.
            supervisor.network.listen(zmq.PULL, str(TcpAddress(data.host, range(1)))).close()
        while _await_job_manager(supervisor.network, address, leaving):
            setup = Setup(address, str(folder), True, slot_bytes, *(_listening(data, address) if data else ()))
            _log.info("The task manager %s joins the job manager at %s with %d slots.", name, shown(address), slots)
            cause = supervisor.serve(setup)
            if not leaving.is_set():
                _log.warning("%s Its workers were ended, since others may now be doing their work.", cause)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    _log.info("The task manager has left.")


def _host_and_ports(text: str) -> TcpAddress:
    """Either may be left out."""
    if not text:
        return TcpAddress("", range(1))
    if text.count(":") > 1 and "[" not in text:
        text = f"[{text}]"
    return TcpAddress.parse(text if ":" in text.rpartition("]")[2] else f"{text}:0")


def _obey_signals(grace_s: float) -> tuple[threading.Event, threading.Event]:
    """The first asks for a handover. Another, or the end of the grace, stops at once."""
    leaving, stopping = threading.Event(), threading.Event()

    def obey(number: int, frame: object) -> None:
        # On a thread, since the interrupted one may hold the lock of an event.
        threading.Thread(target=escalate, daemon=True).start()

    def escalate() -> None:
        if not leaving.is_set():
            leaving.set()
            _log.info("Handing the work over. Another signal stops at once.")
            stopping.wait(grace_s)
        stopping.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, obey)
    return leaving, stopping


def _await_job_manager(network: Network, address: str, leaving: threading.Event) -> bool:
    """Raises Refused for another secret or version."""
    said = ""
    while not leaving.is_set():
        try:
            network.check(address)
            return True
        except Unreachable as error:
            if said != (said := str(error)):
                _log.info("%s Waiting for it.", said)
        leaving.wait(_TRY_EVERY_S)
    return False


def _listening(data: DataAddress, job_manager: str) -> tuple[str, str, int]:
    try:
        own_host = own_host_towards(job_manager)
    except OSError as error:
        raise TailraceError(f"No route leads to {shown(job_manager)}: {error.strerror}.") from None
    host = data.host or own_host
    advertised = data.advertised_host or (own_host if host in ("0.0.0.0", "::") else host)
    shift = data.advertised_first_port and data.advertised_first_port - data.ports[0]
    return str(TcpAddress(host, data.ports)), advertised, shift
