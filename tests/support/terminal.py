"""`tailrace sql` on a pseudo-terminal, seen as a user sees it."""

import contextlib
import os

import pexpect
import pyte

from tests.support.commands import ROOT, TAILRACE, eventually

PROMPT = "tailrace>"


class Terminal:
    def __init__(self, folder, *options, **variables):
        self.screen = pyte.Screen(120, 40)
        self.written = ""
        self._stream = pyte.Stream(self.screen)
        environment = {**os.environ, "PYTHONPATH": str(ROOT), "TERM": "xterm", "XDG_STATE_HOME": str(folder / "state")}
        self.process = pexpect.spawn(
            TAILRACE[0],
            [*TAILRACE[1:], "sql", "-D", "parallelism.default=1", *options],
            cwd=folder,
            env=environment | variables,
            dimensions=(self.screen.lines, self.screen.columns),
            encoding="utf-8",
        )
        self.screen.write_process_input = self.process.send

    def __enter__(self):
        self.wait_for_prompt()
        return self

    def __exit__(self, *_):
        print(self.text())
        self.process.close(force=True)

    def text(self):
        with contextlib.suppress(pexpect.TIMEOUT, pexpect.EOF):
            output = self.process.read_nonblocking(1 << 20, timeout=0.02)
            self.written += output
            self._stream.feed(output)
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def type(self, keys):
        self.process.send(keys)

    def wait_for(self, text):
        eventually(lambda: text in self.text())

    def wait_for_prompt(self):
        eventually(lambda: self.text().endswith(PROMPT))

    def start(self, statement):
        """On a screen that is cleared first."""
        self.type("\x0c")
        eventually(lambda: self.text() == PROMPT)
        self.type(statement + "\r")
        eventually(lambda: self.text() not in (PROMPT, ""))

    def run(self, statement):
        """Returns the screen, once the prompt is back."""
        self.start(statement)
        self.wait_for_prompt()
        return self.text()

    def exit_status(self):
        eventually(lambda: self.text() is not None and self.process.eof())
        return self.process.wait()
