"""A private PostgreSQL on loopback, which can be stopped and started again with the same port and data."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote_plus

import psycopg

from tests.support.commands import eventually
from tests.support.tools import free_port

USER, PASSWORD = "ada", "open sesame&42"
# It refuses to run as root, and another user cannot enter pytest's folders.
_OWNER = {"user": "postgres", "group": "postgres", "extra_groups": []} if os.geteuid() == 0 else {}


class Postgres:
    def __init__(self, **settings):
        self.port, self._process = free_port(), None
        self.url = f"jdbc:postgresql://127.0.0.1:{self.port}/postgres"
        self.url_with_login = f"{self.url}?user={USER}&password={quote_plus(PASSWORD)}"
        self.conninfo = f"host=127.0.0.1 port={self.port} dbname=postgres user={USER} password='{PASSWORD}'"
        self._settings = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", "fsync": "off", **settings}
        self._programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb")).parent

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        try:
            (self._folder / "password").write_text(PASSWORD)
            if _OWNER:
                shutil.chown(self._folder, "postgres")
            login = [f"--username={USER}", "--pwfile=password", "--auth=scram-sha-256"]
            assert self._run("initdb", *login, "--encoding=UTF8", "--no-locale", "--no-sync").wait() == 0, self._log()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        settings = (f"--{name}={value}" for name, value in self._settings.items())
        self._process = self._run("postgres", f"--port={self.port}", *settings)
        eventually(self._answers)

    def stop(self):
        """As a crash does: connections break, and the next start replays the log."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()

    def restart(self):
        self.stop()
        self.start()

    def connect(self):
        return psycopg.connect(self.conninfo, autocommit=True)

    def run(self, statements, parameters=None):
        """The rows of the first statement, if it gives any."""
        with self.connect() as connection:
            cursor = connection.execute(statements, parameters)
            return cursor.fetchall() if cursor.description else None

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", "data", *arguments]
        with (self._folder / "log").open("a") as log:
            return subprocess.Popen(
                command, cwd=self._folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **_OWNER
            )

    def _answers(self):
        assert self._process.poll() is None, self._log()
        return psycopg.pq.PGconn.ping(self.conninfo.encode()) == psycopg.pq.Ping.OK

    def _log(self):
        return (self._folder / "log").read_text()
