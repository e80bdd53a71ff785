"""Hosts made of network namespaces, on a switch that is in one too. The machine's own network is never touched."""

import contextlib
import os
import shutil
import subprocess
from typing import NamedTuple

import psutil
import pytest


class Host(NamedTuple):
    namespace: str
    address: str

    def command(self, *words):
        """`ip` becomes the program, so the process that is started is the program's own."""
        return ["ip", "netns", "exec", self.namespace, *map(str, words)]

    def cut_off(self):
        return self.dropping("iifname != lo", outgoing="oifname != lo")

    @contextlib.contextmanager
    def dropping(self, incoming, outgoing=None):
        """Lose the packets that match, without a word to their sender."""
        chains = "".join(
            f"chain {hook} {{ type filter hook {hook} priority 0; {match} drop; }}; "
            for hook, match in {"input": incoming, "output": outgoing}.items()
            if match
        )
        subprocess.run(self.command("nft", f"table inet cut {{ {chains}}}"), check=True)
        try:
            yield
        finally:
            subprocess.run(self.command("nft", "delete table inet cut"), check=True)

    def processes(self):
        pids = set(map(int, subprocess.check_output(["ip", "netns", "pids", self.namespace]).split()))
        return [each for each in psutil.process_iter(["cmdline"]) if each.pid in pids]

    def bytes_sent(self):
        return int(subprocess.check_output(self.command("cat", "/sys/class/net/wire/statistics/tx_bytes")))


def _ip(words):
    subprocess.run(["ip", *words.split()], check=True, capture_output=True, text=True)


@contextlib.contextmanager
def namespace(name):
    """One that has nothing but loopback. The test is skipped where it cannot be made."""
    if os.geteuid() != 0:
        pytest.skip("Only root can make network namespaces.")
    assert shutil.which("ip") and shutil.which("nft"), "Run tests/system/install/hosts.sh first."
    name = f"tailrace-{os.getpid()}-{name}"
    try:
        _ip(f"netns add {name}")
    except subprocess.CalledProcessError as error:
        pytest.skip(f"This root may not make network namespaces: {error.stderr.strip()}")
    host = Host(name, "127.0.0.1")
    try:
        _ip(f"-n {name} link set lo up")
        yield host
    finally:
        for process in host.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        _ip(f"netns delete {name}")


@contextlib.contextmanager
def hosts(count):
    with contextlib.ExitStack() as made:
        switch = made.enter_context(namespace("switch")).namespace
        _ip(f"-n {switch} link add switch up type bridge")
        found = []
        for number in range(1, count + 1):
            host = Host(made.enter_context(namespace(number)).namespace, f"192.0.2.{number}")
            _ip(f"-n {switch} link add port{number} up master switch type veth peer name wire netns {host.namespace}")
            _ip(f"-n {host.namespace} address add {host.address}/24 dev wire")
            _ip(f"-n {host.namespace} link set wire up")
            found.append(host)
        yield found
