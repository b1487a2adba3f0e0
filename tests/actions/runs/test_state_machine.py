"""The real store, judge and `watchdog.record` under any order of events.

Keepers and time are played by a model. A reader reads a record, looks at the evidence and commits
in three separate steps, so that anything may happen in between.
"""

import asyncio
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from sqlite3 import IntegrityError
from tempfile import TemporaryDirectory

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from actions.base.clock import Moment
from actions.base.durations import HOUR
from actions.runs import reconciler
from actions.runs.folder import KeeperHeartbeat, Result, WorkerStatus
from actions.runs.judge import FolderEvidence, Verdict, judge
from store import runs
from store.database import open_store
from store.runs import Run
from tests.rig.records import a_run
from tests.rig.running import kind_of, owed

RESULTS = {("exit", 0): "completed", ("exit", 3): "failed", ("cancelled", -15): "cancelled"}
which = st.integers(0, 5)


class Crash(Exception):
    pass


@dataclass
class Truth:
    run: Run
    """As it was stored after the last step."""
    evidence: FolderEvidence
    has_suffered: bool = False
    """Something has happened that would excuse a suspicion."""
    claims_to_have_failed_it: int = 0


@dataclass
class Reader:
    seen: Run
    verdict: Verdict | None = None


class Supervision(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.now = Moment(1000.0, 0.0, "boot")
        self.truths, self.readers = {}, []
        self.loop, self.stack = asyncio.new_event_loop(), AsyncExitStack()
        folder = Path(self.stack.enter_context(TemporaryDirectory()))
        self.store = self.do(self.stack.enter_async_context(open_store(folder)))

    def teardown(self):
        try:
            self.a_fresh_look_agrees_with_the_keepers()
        finally:
            self.do(self.stack.aclose())
            self.loop.close()

    def do(self, work):
        return self.loop.run_until_complete(work)

    def commit(self, change, *, crash=False):
        async def transaction():
            async with self.store.write() as tx:
                outcome = await change(tx)
                if crash:
                    raise Crash
            return outcome

        return self.do(transaction())

    def pick(self, index):
        return [*self.truths.values()][-1 - index % min(2, len(self.truths))]

    # Runs and their keepers

    @initialize()
    def first_run(self):
        self.trigger(key="job")

    @rule(key=st.sampled_from(["job", None]))
    def trigger(self, key):
        now, number = self.now, len(self.truths) + 1
        run = a_run(number, exclusive_key=key, boot=now.boot, triggered_tick=now.tick)
        run = replace(run, job_key=run.run_id)  # The alerts of one job would be folded.
        holders = [t.run for t in self.truths.values() if key and t.run.exclusive_key == key]
        with suppress(IntegrityError):
            self.commit(lambda tx: runs.add(tx, run))
            self.truths[number] = Truth(run, FolderEvidence())
        assert (number in self.truths) != any(held.is_open or held.has_orphans for held in holders)

    @rule(index=which, quiet=st.sampled_from([None, "idle"]))
    def keeper_starts_or_beats(self, index, quiet):
        truth, now = self.pick(index), self.now
        was = truth.evidence
        if truth.run.boot != now.boot or (was.claimed and not was.locked):
            return
        self.now = now = replace(now, at=now.at + 1, tick=now.tick + 1)
        begun = {"started_at": now.at, "started_tick": now.tick, "deadline_at": now.at + 900}
        worker = WorkerStatus(
            **(was.heartbeat.worker.model_dump(include=set(begun)) if was.heartbeat else begun),
            pid=7,
            allowed=900,
            heartbeat_at=now.at,
            quiet=quiet,
        )
        heartbeat = KeeperHeartbeat(keeper=6, tick=now.tick, worker=worker)
        truth.evidence = replace(was, claimed=True, locked=True, heartbeat=heartbeat)

    @rule(index=which, result=st.sampled_from([*RESULTS, None]))
    def keeper_concludes_or_dies(self, index, result):
        truth = self.pick(index)
        if not truth.evidence.claimed:
            self.keeper_starts_or_beats(index, None)
        if truth.evidence.locked:
            written = result and Result(cause=result[0], status=result[1], at=self.now.at)
            truth.evidence = replace(truth.evidence, locked=False, result=written)
            truth.has_suffered |= not written

    @rule(index=which)
    def orphans_are_stopped(self, index):
        if (run := self.pick(index).run).has_orphans:
            self.commit(lambda tx: runs.clear_orphans(tx, run.number))

    # The machine

    @rule(event=st.sampled_from(["sleep", "sleep", "long wait", "reboot"]))
    def time_passes(self, event):
        now = self.now = replace(self.now, at=self.now.at + 8 * HOUR)
        if event == "sleep":
            return
        self.now = replace(now, tick=now.tick + 400)
        if event == "reboot":
            self.now = replace(now, tick=0.0, boot=f"{now.boot}+")
        for truth in self.truths.values():
            truth.has_suffered |= not truth.evidence.result
            if event == "reboot":
                truth.evidence = replace(truth.evidence, locked=False)

    # Readers

    @rule(index=which, looks_at_once=st.booleans())
    def reader_reads_a_record(self, index, looks_at_once):
        run = self.pick(index).run
        self.readers.append(Reader(run, self.hear(run) if looks_at_once else None))

    @precondition(lambda self: self.readers)
    @rule(index=which, mark_failed=st.booleans(), crash=st.sampled_from([False, False, True]))
    def reader_goes_on(self, index, mark_failed, crash):
        reader = self.readers[index % len(self.readers)]
        if reader.verdict is None:
            reader.verdict = self.hear(reader.seen)
            return
        self.readers.remove(reader)
        with suppress(Crash):
            self.record(reader.seen, reader.verdict, mark_failed, crash)

    @rule(index=which, mark_failed=st.booleans())
    def reader_does_it_all_at_once(self, index, mark_failed):
        run = self.pick(index).run
        self.record(run, self.hear(run), mark_failed)

    @rule(index=which)
    def reader_is_overtaken(self, index):
        """This order of the steps above matters most, and chance seldom finds it."""
        self.keeper_starts_or_beats(index, None)
        self.reader_reads_a_record(index, looks_at_once=True)
        self.keeper_starts_or_beats(index, "idle")
        self.reader_does_it_all_at_once(index, mark_failed=False)
        self.the_store_tells_the_truth()
        self.reader_goes_on(-1, mark_failed=False, crash=False)

    def hear(self, run):
        return judge(run, self.truths[run.number].evidence, self.now)

    def record(self, seen, verdict, mark_failed, crash=False):
        if mark_failed:
            verdict = replace(verdict, ending=verdict.ending or verdict.suspicion, suspicion=None)
        finding = self.commit(lambda tx: reconciler.record(tx, seen, verdict), crash=crash)
        self.truths[seen.number].claims_to_have_failed_it += finding.newly_failed

    # What must hold

    @invariant()
    def the_store_tells_the_truth(self):
        for run in self.do(runs.after(self.store.read, 0, 1000)):
            truth = self.truths[run.number]
            if run != truth.run:
                self.check_change(truth.run, run, truth)
                truth.run = run
            assert truth.claims_to_have_failed_it == (run.state == "failed")
        pending = self.do(owed(self.store))
        alerts = [(n.run, n.news.failures) for n in pending if kind_of(n) == "failing"]
        failed = [(n, 1) for n, truth in self.truths.items() if truth.run.state == "failed"]
        assert sorted(alerts) == failed

    @invariant()
    def a_run_is_never_suspected_without_cause(self):
        for truth in self.truths.values():
            assert truth.has_suffered or not self.hear(truth.run).suspicion

    def check_change(self, before, run, truth):
        if not before.is_open:
            assert run == replace(before, has_orphans=False)
        if run.is_open:
            assert run.heartbeat_at >= (before.heartbeat_at or 0)
        elif run.cause in ("exit", "cancelled"):
            result = truth.evidence.result
            assert (run.state, run.exit_code) == (RESULTS[run.cause, result.status], result.status)
        else:
            assert run.state == "failed"
            assert truth.has_suffered
        started = ["started"] if run.started_at else []
        history = [event.kind for event in self.do(runs.events(self.store.read, run.number))]
        assert history == ["triggered", *started, *([] if run.is_open else [run.state])]

    def a_fresh_look_agrees_with_the_keepers(self):
        for truth in self.truths.values():
            evidence, was_open = truth.evidence, truth.run.is_open
            self.record(truth.run, self.hear(truth.run), mark_failed=True)
            run = self.do(runs.by_number(self.store.read, truth.run.number))
            if evidence.claimed and not evidence.locked:
                assert not run.is_open
            if evidence.result and was_open:
                assert run.cause == evidence.result.cause
        self.the_store_tells_the_truth()


TestSupervision = Supervision.TestCase
TestSupervision.settings = settings(max_examples=40, stateful_step_count=30)
