"""Starts `runvigil` as a fork of a process that has done the imports, which are most of a start.

A fork is a real process, but it shares its server's hash seed, order of imports and entry in
/proc. With COLD_STARTS=1, as in CI, every start is a plain one.
"""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path

START_UP_ENV = {"LANG": "C.UTF-8", "TZ": "UTC"}
_READ_AT_START_UP = ("LANG", "LC_", "TZ", "PYTHON", "LD_")
_OPTIONS = {"env", "cwd", "input", "timeout", "stdin", "stdout", "stderr"}


def warm_starts():
    return nullcontext() if os.environ.get("COLD_STARTS") else closing(WarmStarts())


class WarmStarts:
    """Stands for `subprocess.run` and `Popen`, with the options that it `takes`."""

    def __init__(self):
        self._orders, theirs = socket.socketpair()
        with theirs:
            self._server = subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("fork_server.py")],
                env=START_UP_ENV,
                stdin=theirs,
                stdout=subprocess.PIPE,  # A fork keeps Python's idea of it: buffered, no terminal.
            )

    @staticmethod
    def takes(options):
        env = options["env"]
        return (
            options.keys() <= _OPTIONS
            and subprocess.PIPE not in options.values()
            and {name: env[name] for name in env if name.startswith(_READ_AT_START_UP)}
            == START_UP_ENV
        )

    def spawn(self, argv, *, env, cwd, stdin, stdout=1, stderr=2):
        news, theirs = os.pipe()
        with (
            _file_of(json.dumps([argv, env, str(cwd)])) as order,
            open(theirs, "wb"),
            open(os.devnull, "r+b") as nowhere,
        ):
            streams = [nowhere if s == subprocess.DEVNULL else s for s in (stdin, stdout, stderr)]
            socket.send_fds(self._orders, [b"."], map(_descriptor, [order, theirs, *streams]))
        return Fork(argv, news)

    def run(self, argv, *, env, cwd, input, timeout):
        with _file_of(input) as stdin, _file_of("") as stdout, _file_of("") as stderr:
            fork = self.spawn(argv, env=env, cwd=cwd, stdin=stdin, stdout=stdout, stderr=stderr)
            try:
                fork.wait(timeout)
            finally:
                fork.kill()
            return subprocess.CompletedProcess(argv, fork.wait(), _text(stdout), _text(stderr))

    def close(self):
        self._orders.close()
        self._server.communicate()


class Fork:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, args, news):
        self.args, self.returncode = args, None
        self._news = os.fdopen(news, "rb", buffering=0)
        self.pid = int(self._news.readline())

    def wait(self, timeout=None):
        if self.returncode is None:
            if not select.select([self._news], [], [], timeout)[0]:
                raise subprocess.TimeoutExpired(self.args, timeout)
            with self._news:
                self.returncode = int(self._news.readline())
        return self.returncode

    communicate = wait

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


@contextmanager
def _file_of(text):
    with tempfile.TemporaryFile("w+") as file:
        file.write(text)
        file.seek(0)
        yield file


def _text(file):
    file.seek(0)
    return file.read()


def _descriptor(stream):
    return stream if isinstance(stream, int) else stream.fileno()
