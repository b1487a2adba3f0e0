"""runvigil as a contender: the installed command, asked through the loopback Bot API."""

import time
from itertools import cycle

from actions.base.durations import DAY
from tests.bench.contender import Contender, version_of
from tests.bench.job import SCRIPTS
from tests.rig.bot_api import OPERATOR, BotApi
from tests.rig.machine import RUNVIGIL, Machine, wait_for

TIMEOUTS = {"overruns": 0.4}
PROOFS = {"files": "['out/*.tar.zst']", "output": "'saved'"}


class Runvigil(Contender):
    name = "runvigil"
    status_command = (RUNVIGIL, "status")

    def __init__(self, home, stack, history=0, chats=12):
        """The bot sends a chat about one message a second, so several `chats` ask in turn."""
        self.api = stack.enter_context(BotApi())
        super().__init__(home, stack)
        self.machine = Machine(home, self.api)
        self.env = self.machine.env
        askers = range(1000, 1000 + chats)
        self._askers = cycle(askers)
        actions = (
            f'[actions.{job}]\ncommand = ["{self.jobs.path(job)}"]\n'
            f"overlap = true\ntimeout = {TIMEOUTS.get(job, 900)}\n"
            + ("lock = 'line'\n" if job == "holds" else "")
            for job in SCRIPTS
        )
        proved = (
            f'[actions.saves-{proof}]\ncommand = ["{self.jobs.path("saves")}"]\n'
            f"proof.{proof} = {value}\n"
            for proof, value in PROOFS.items()
        )
        self.machine.configure("".join([*actions, *proved]), operators=(OPERATOR, *askers))
        if history:
            self._remember(history)

    @staticmethod
    def version():
        return version_of(RUNVIGIL, "--version")

    def boot(self):
        self.daemon = self.spawn(RUNVIGIL, "serve")
        self.api.wait_polling(120)

    def start(self, job):
        self._seen = len(self.api.messages)
        self.api.say(f"/run {job}", user=next(self._askers))

    def line_up(self, count):
        for _ in range(count):
            self.start("holds")
        wait_for(lambda: not self.api.unconfirmed, 120)
        wait_for(lambda: not self.machine.rows("SELECT 1 FROM outbox WHERE sent_revision = 0"), 120)

    def alerted_at(self):
        return self.api.wait_message("failed", chat=OPERATOR, after=self._seen).at

    def time_to_answer(self, command):
        asker, seen, asked_at = next(self._askers), len(self.api.messages), time.monotonic()
        self.api.say(command, user=asker)
        return self.api.wait_message(chat=asker, after=seen).at - asked_at

    def stop(self):
        self.machine.run("cancel", self.machine.run_ids()[-1])

    def last_exit_code(self):
        return self.machine.record(self.machine.run_ids()[-1])["exit_code"]

    def count(self, state):
        [[count]] = self.machine.rows("SELECT count(*) FROM runs WHERE state = ?", state)
        return count

    def _remember(self, count):
        """Run one job and copy its record, over the last 30 days. One copy in ten has failed."""
        self.machine.run("run", "nothing", "--wait")
        self._copy_the_first_run(
            count,
            run_id="'nothing-' || n",
            state="iif(n % 10, 'completed', 'failed')",
            failure_reason="iif(n % 10, NULL, 'exit 3')",
            # The latest hundred are a second apart, so that both histories show the same status.
            completed_at=f"completed_at - iif({count} - n < 100, 1, {30 * DAY / count})"
            f" * ({count} - n)",
        )

    def _copy_the_first_run(self, count, **changed):
        """What is `changed` is SQL, in which `n` is the copy's number."""
        rows = self.machine.rows
        columns = {name: name for _, name, *_ in rows("PRAGMA table_info(runs)")}
        columns |= {"number": "n", **changed}
        rows(
            f"WITH RECURSIVE copy(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM copy WHERE n < ?)"
            f" INSERT INTO runs ({', '.join(columns)})"
            f" SELECT {', '.join(columns.values())} FROM copy, runs WHERE number = 1",
            count,
        )
        rows(
            "INSERT INTO events (run, at, kind, detail) SELECT number, at, kind, detail"
            " FROM runs, events WHERE run = 1 AND number > 1"
        )
