"""What the benchmark asks of runvigil and of each peer, and the folder that each has to itself."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psutil

from tests.bench.job import Jobs


class Contender:
    """A subclass can `boot`, `start` a job, `stop` the latest, and tell its `last_exit_code`."""

    name: str
    programs = ()
    status_command = None

    def __init__(self, home, stack):
        self.home = home
        self.jobs = stack.enter_context(closing(Jobs(home)))
        self.env = {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8"}
        self.daemon = None
        self._children = []
        stack.callback(self._end_all_that_it_started)

    @classmethod
    def is_installed(cls):
        return all(map(shutil.which, cls.programs))

    @classmethod
    @contextmanager
    def running(cls, **options):
        with ExitStack() as stack:
            home = stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-"))
            contender = cls(Path(home).resolve(), stack, **options)
            contender.boot()
            yield contender

    def alerted_at(self):
        """A peer's hook has only to write to a pipe: it is spared the call to the Bot API."""
        return self.jobs.heard_at()

    def get_ready(self, job):
        """Whatever must come before a start, and is not to count against it."""

    def time_to_start(self, job="hello"):
        self.get_ready(job)
        asked_at = time.monotonic()
        self.start(job)
        return self.jobs.heard_at() - asked_at

    def crash(self):
        self.daemon.kill()
        with suppress(psutil.TimeoutExpired):
            self.daemon.wait(1)

    def discard_output(self):
        """Free the disk, so that one sample's writing back does not fall on the next."""
        for file in self.home.rglob("*"):
            with suppress(FileNotFoundError):
                if file.stat().st_size > 50_000_000:
                    os.truncate(file, 0)

    def spawn(self, *command, stdout=subprocess.DEVNULL):
        quiet = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        child = psutil.Popen(command, env=self.env, cwd=self.home, stdout=stdout, **quiet)
        self._children.append(child)
        return child

    def call(self, *command):
        return subprocess.run(command, env=self.env, cwd=self.home, capture_output=True, text=True)

    def processes(self):
        """All that it has started, however far they strayed: they have its folder as HOME."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("HOME") == str(self.home):
                    found.append(process)
        return found

    def _end_all_that_it_started(self):
        while left := self.processes():
            for process in left:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        for child in self._children:
            child.wait()


def version_of(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.splitlines()[0]
