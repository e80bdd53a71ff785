"""Reading statements and answering them, until the user leaves."""

from __future__ import annotations

import signal
import sys
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path

from prompt_toolkit.patch_stdout import patch_stdout

from tailrace.cli.reports import error_report
from tailrace.cli.script import Runner, fit_to_show, script_variables
from tailrace.cli.shell.jobs import ShellJobs, say
from tailrace.cli.shell.prompt import new_prompt
from tailrace.cli.shell.results import show_live
from tailrace.cli.shell.settings import RESULT_MODE, WAITS_FOR_INSERTS
from tailrace.client.launcher import LAUNCHER
from tailrace.client.session import Outcome
from tailrace.common.errors import Script, TailraceError
from tailrace.jobmanager.sql import Syntax, parse_script
from tailrace.jobmanager.sql.variables import Variables


def run_shell(init: Sequence[Path], output: str, given: Mapping[str, str]) -> None:
    with script_variables(given) as variables:
        Shell(variables, output).run(init)


class Shell:
    def __init__(self, variables: Variables, output: str) -> None:
        self._variables = variables
        self._jobs = ShellJobs(self._show_error)
        self._runner = Runner(variables, output, self._jobs)
        self._draws = output == "table" and sys.stdout.isatty()

    def run(self, init: Sequence[Path]) -> None:
        LAUNCHER.jobs = None  # A session may last for days, and reports on its jobs itself.
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda number, _frame: sys.exit(128 + number))
        self._runner.prepare(init)
        say("End each statement with a semicolon. HELP; lists the commands, and QUIT; leaves.")
        try:
            self._converse()
            self._jobs.wait_for_all()
        finally:
            self._jobs.stop_all()

    def _converse(self) -> None:
        prompt = new_prompt(self._runner.session.catalog)
        while True:
            try:
                with patch_stdout(raw=True):
                    text = prompt.prompt()
                for statement in parse_script(Script("<input>", text), self._variables):
                    if statement.kind == "quit":
                        return
                    self._answer(statement)
            except EOFError:
                return
            except KeyboardInterrupt:
                continue
            except TailraceError as error:
                self._show_error(error)
            except Exception:  # A fault of ours must not cost the user their tables and running jobs.
                self._show_error(TailraceError(traceback.format_exc()))

    def _answer(self, statement: Syntax) -> None:
        outcome = self._runner.execute(statement)
        job, config = outcome.job, self._runner.session.config
        if statement.kind == "clear":
            return
        if job is None:
            self._runner.print(outcome)
        elif outcome.is_query:
            self._show_query(outcome)
        elif job.detached:
            say(f"Job {job.id} is left to the cluster, and goes on after you leave.")
        else:
            self._jobs.add(job)
            if WAITS_FOR_INSERTS.read(config) if WAITS_FOR_INSERTS.name in config else job.bounded:
                self._jobs.wait_for(job)
            else:
                ending = "waits for it" if job.bounded else "stops it at a checkpoint"
                say(f"Job {job.id} runs in the background. Leaving the shell {ending}.")
                self._jobs.watch(job)

    def _show_query(self, outcome: Outcome) -> None:
        job = outcome.job
        assert job is not None
        try:
            if self._draws and RESULT_MODE.read(job.config) != "tableau":
                show_live(outcome, job.config)
            else:
                self._runner.print(outcome)
        except KeyboardInterrupt:
            say("\rThe query was stopped.")
            raise
        finally:
            job.cancel()
            for what, count in job.ended.summary.counters.items() if job.ended else ():
                say(f"{count:,} {what}")

    def _show_error(self, error: TailraceError) -> None:
        say(error_report(fit_to_show(error, self._variables)))
