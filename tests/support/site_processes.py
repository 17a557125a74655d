"""The commands that a site starts, and the search for processes that they left behind."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.waiting import PATIENCE, wait_for

# Keepers end their trees a moment after a supervisor is killed, so a process is not a leak at first sight.
TIME_TO_LEAVE = 15


class Background:
    """A running command. It writes to files, which never fill up as a pipe does."""

    def __init__(self, argv, cwd, env, logs):
        logs.mkdir(parents=True)
        self._stdout, self._stderr = logs / "stdout", logs / "stderr"
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            self._process = subprocess.Popen(
                [str(argument) for argument in argv],
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        self.pid = self._process.pid

    def __repr__(self):
        return f"$ {' '.join(self._process.args)}  (exit {self._process.poll()})\n{self.output}"

    @property
    def running(self):
        return self._process.poll() is None

    @property
    def stdout(self):
        return self._stdout.read_text(errors="replace")

    @property
    def stderr(self):
        return self._stderr.read_text(errors="replace")

    @property
    def output(self):
        return self.stdout + self.stderr

    def wait(self, code=0, timeout=PATIENCE):
        """Require that the command exits with `code` and no traceback."""
        assert self._process.wait(timeout) == code, self
        assert "Traceback (most recent call last)" not in self.stderr, self
        return self

    def signal(self, number):
        self._process.send_signal(number)

    def press_ctrl_c(self):
        """As a terminal does it: to the whole process group."""
        os.killpg(self.pid, signal.SIGINT)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def end(self):
        self.signal(signal.SIGTERM)
        self.signal(signal.SIGCONT)
        try:
            self._process.wait(TIME_TO_LEAVE)
        except subprocess.TimeoutExpired:
            self.kill()


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def end_leftovers(folder):
    """Kill the processes that go on working in a test's own `folder`, and return their command lines."""
    with suppress(AssertionError):
        wait_for(lambda: not _working_in(folder), timeout=TIME_TO_LEAVE)
    leftovers = []
    for process in _working_in(folder):
        with suppress(psutil.NoSuchProcess):
            leftovers.append(process.cmdline())
            process.kill()
    return leftovers


def _working_in(folder):
    # The working folder survives what hides a process otherwise: a new parent, session and environment.
    return [
        process
        for process in psutil.process_iter(["cwd"])
        if Path(process.info["cwd"] or "/").is_relative_to(folder) and process.pid != os.getpid()
    ]
