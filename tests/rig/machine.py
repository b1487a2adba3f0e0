"""An owner's machine in a temporary folder, driven through the installed `runvigil` command."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from textwrap import dedent

import psutil

from actions.runs.orphans import is_alive
from tests.rig.bot_api import OPERATOR
from tests.rig.warm import START_UP_ENV

RUNVIGIL = str(Path(sys.executable).with_name("runvigil"))
TIMEOUT = 30


def wait_for(condition, timeout=TIMEOUT):
    """Return the first true value of `condition()`. One that runs a verb is asked less often."""
    give_up = (asked := time.monotonic()) + timeout
    while not (value := condition()):
        assert time.monotonic() < give_up, f"never came true: {condition.__code__}"
        time.sleep(min(0.02 + 2 * (time.monotonic() - asked), 0.5))
        asked = time.monotonic()
    return value


def looks_like_a_keeper(process):
    return "".join(process.cmdline()).endswith("keeper/start.py")


def is_running(pid):
    try:
        return is_alive(psutil.Process(pid))
    except psutil.NoSuchProcess:
        return False


def until(file):
    """A shell command that waits for a file, so that a test decides when a worker goes on."""
    return f"while [ ! -e {file} ]; do sleep 0.02; done"


class Machine:
    def __init__(self, home, api, warm=None):
        self.home = home
        self.api = api
        self.warm = warm
        self.command = [RUNVIGIL]
        self.file = home / "runvigil.toml"
        self.state = home / "state"
        self.env = {
            "PATH": f"{home}/bin:{Path(RUNVIGIL).parent}:{os.environ['PATH']}",
            "HOME": str(home),
            "RUNVIGIL_CONFIG": str(self.file),
            **START_UP_ENV,
        }
        self._started = []
        (home / ".env").write_text(f"RUNVIGIL_TELEGRAM__TOKEN={api.token}\n")
        self.configure()

    def configure(self, tables="", *, top="", operators=(OPERATOR,), telegram=""):
        """Write the settings: `top` holds top-level keys, `telegram` more keys of that table."""
        draft = self.file.with_suffix(".draft")
        draft.write_text(
            f'state_dir = "state"\n{dedent(top)}\n'
            f'[telegram]\noperators = {list(operators)}\napi_url = "{self.api.url}"\n{telegram}\n'
            f"{dedent(tables)}"
        )
        draft.replace(self.file)

    def action(self, name, script, keys=""):
        """Add an action that runs a shell script."""
        command = json.dumps(["sh", "-c", script], ensure_ascii=False)
        with self.file.open("a") as settings:
            settings.write(f"\n[actions.{name}]\ncommand = {command}\n{dedent(keys)}\n")

    def program(self, name, script):
        """Put a shell script first on the PATH."""
        (self.home / "bin").mkdir(exist_ok=True)
        (self.home / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.home / "bin" / name).chmod(0o755)

    def run(self, *args, **options):
        options = {
            "env": self.env,
            "cwd": self.home,
            "input": "",
            "timeout": 2 * TIMEOUT,
        } | options
        command = [*self.command, *map(str, args)]
        if self._starts_warm(options):
            return self.warm.run(command, **options)
        return subprocess.run(command, capture_output=True, text=True, **options)

    def json(self, verb, *args):
        done = self.run(*verb.split(), "--json", *args)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def spawn(self, *args, **options):
        options = {"env": self.env, "cwd": self.home, "stdin": subprocess.DEVNULL} | options
        command = [*self.command, *map(str, args)]
        if self._starts_warm(options):
            self._started.append(self.warm.spawn(command, **options))
        else:
            self._started.append(subprocess.Popen(command, text=True, **options))
        return self._started[-1]

    def _starts_warm(self, options):
        return self.warm and self.command == [RUNVIGIL] and self.warm.takes(options)

    def serve(self, *, wait=True):
        with (self.home / "serve.log").open("a") as log:
            service = self.spawn("serve", stdout=log, stderr=log)
        if wait:
            self.api.wait_polling(TIMEOUT)
        return service

    @property
    def log(self):
        return (self.home / "serve.log").read_text()

    def ask(self, text, *expected, **sender):
        """Say something in chat, and return the next new message that holds all of `expected`."""
        seen = len(self.api.messages)
        self.api.say(text, **sender)
        return self.api.wait_message(*expected, after=seen)

    def tap(self, message, label, *expected, **sender):
        seen = len(self.api.messages)
        self.api.press(message, label, **sender)
        return self.api.wait_message(*expected, after=seen)

    def record(self, run_id):
        return self.json("status", "--id", run_id)["records"][0]

    def ended(self, run_id):
        return wait_for(lambda: (record := self.record(run_id))["completed_at"] and record)

    def transcript(self, record):
        return (self.state / record["transcript"]).read_bytes()

    def touch(self, name):
        (self.home / name).touch()

    def rows(self, sql, *values):
        with closing(sqlite3.connect(self.state / "runvigil.db", timeout=TIMEOUT)) as db, db:
            return db.execute(sql, values).fetchall()

    def run_ids(self):
        return [run_id for (run_id,) in self.rows("SELECT run_id FROM runs ORDER BY number")]

    def drain(self):
        """Wait until the service has heard and said all there is, to check what it left unsaid."""
        self.api.wait_confirmed()
        wait_for(lambda: not self.rows("SELECT 1 FROM outbox WHERE sent_revision < revision"))
        wait_for(lambda: not self.untold())

    def untold(self):
        """The subjects that Telegram has yet to hear the latest of, but for muted ones."""
        if not self.rows("SELECT 1 FROM sqlite_master WHERE name = 'problems'"):
            return []  # An earlier release is installed.
        rows = self.rows(
            "SELECT DISTINCT subject FROM problems LEFT JOIN told ON problem = id AND channel = ''"
            " WHERE told.revision IS NOT problems.revision OR in_doubt"
        )
        return [subject for (subject,) in rows if not self._is_muted(subject)]

    def _is_muted(self, subject):
        targets = ("*", subject, subject.partition(" ")[0])
        marks = self.rows("SELECT name, value FROM marks WHERE kind = 'muted'")
        ends = (end for name, spans in marks if name in targets for _, end in json.loads(spans))
        return any(end > time.time() for end in ends)

    def problems(self):
        """Each as its kind and subject, as `status` lists them."""
        return [(each["kind"], each["subject"]) for each in self.json("status")["problems"]]

    def workers(self):
        """Every living process that a run on this machine has started."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                runs = process.environ().get("RUNVIGIL_RUNS_DIR", "")
                if runs.startswith(f"{self.home}/") and is_alive(process):
                    found.append(process)
        return found

    def keepers(self):
        """Every living keeper that has a run on this machine, known by the files that it holds."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if looks_like_a_keeper(process) and any(
                    file.path.startswith(f"{self.home}/") for file in process.open_files()
                ):
                    found.append(process)
        return found

    def pull_the_plug(self):
        """End every keeper and worker as a power cut would: none sees another go."""
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for process in (*self.keepers(), *self.workers()):
                with suppress(psutil.Error):
                    process.send_signal(number)

    def close(self):
        for process in self._started:
            process.kill()
            process.communicate()
        wait_for(self._nothing_is_left)

    def _nothing_is_left(self):
        left = [*self.keepers(), *self.workers()]
        for process in left:
            with suppress(psutil.Error):
                process.send_signal(signal.SIGKILL)
        return not left
