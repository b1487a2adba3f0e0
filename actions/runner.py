"""Turns a job into a run: write the intent down, commit it, and only then start anything."""

import asyncio
import sys
from contextlib import suppress
from dataclasses import dataclass

from actions import clock, keepers, watchdog
from actions.branch import branch_of
from actions.folder import STDIN, Orders, RunFolder, Spec
from actions.job import Job, Limits, Request
from actions.judge import EXTEND_STEP, START_WITHIN, Verdict
from actions.keeper import files
from actions.masking import mask
from actions.refusal import Refusal
from store import bell, runs
from store.database import Store, Writer
from store.runs import Ending, Event, Run


@dataclass(frozen=True, slots=True)
class Triggered:
    run: Run
    is_new: bool
    """False if this request has a run already, or another run of the action is under way."""


class Runner:
    def __init__(self, store: Store, limits: Limits) -> None:
        self.store = store
        self.limits = limits
        self.keepers = keepers.Keepers(store.folder)

    async def start(self, job: Job, request: Request) -> Triggered:
        """Trigger and launch in one, for callers that can wait the moment it takes."""
        triggered = await self.trigger(job, request)
        if triggered.is_new:
            await self.launch(triggered.run, job)
        return triggered

    async def trigger(self, job: Job, request: Request) -> Triggered:
        """Most jobs find nothing in their way, so only one that does is tried a second time."""
        with suppress(Refusal):
            if (triggered := await self._enter(job, request)).is_new:
                return triggered
        await self._make_way(job)
        return await self._enter(job, request)

    async def launch(self, run: Run, job: Job) -> None:
        """Safe to repeat: only one keeper can claim a run."""
        obstacle = job.obstacle
        try:
            if not obstacle:
                async with asyncio.timeout(START_WITHIN):
                    await self.keepers.start(run, job.launch_environment)
        except TimeoutError:
            return  # The judge fails it as never started.
        except OSError as error:
            obstacle = f"its keeper could not be started: {error.strerror}"
        if not keepers.observe(self._folder(run)).claimed:
            reason = obstacle or "its keeper ended before it could start the command"
            ending = Ending("failed", "launch", clock.now().at, reason, remains=not obstacle)
            async with self.store.write() as tx:
                await watchdog.record(tx, run, Verdict(ending=ending))
        # A keeper that died early has not rung, and an idle service looks only now and then.
        bell.ring(str(self.store.folder / bell.SERVICE_BELL), str(run.number))

    async def cancel(self, run: Run, who: str) -> None:
        await self._ask(run, files.CANCEL, f"cancel asked by {who}")

    async def extend(self, run: Run, who: str, request: str) -> None:
        """Move the deadline by one step. The same request moves it only once."""
        await self._ask(run, files.EXTEND + request, f"extension asked by {who}")

    async def _ask(self, run: Run, request: str, event: str) -> None:
        keepers.ask(self._folder(run), request)
        async with self.store.write() as tx:
            await runs.note(tx, Event(run.number, clock.now().at, "request", event))

    async def _enter(self, job: Job, request: Request) -> Triggered:
        async with self.store.write() as tx:
            if request.key and (earlier := await runs.by_request(tx, request.key)):
                return Triggered(earlier, is_new=False)
            if (key := job.exclusive_key) and (under_way := await runs.holding(tx, key)):
                return Triggered(under_way, is_new=False)
            if await runs.count_running(tx) >= self.limits.max_running:
                cause = f"The limit of {self.limits.max_running} running at once is reached"
                raise Refusal(cause, "Wait for one, cancel one, or raise max_running.")
            if job.run_id and await runs.by_id(tx, job.run_id):
                raise Refusal("That run id is taken", "Choose another.", job.run_id)
            number, folder = await new_folder(tx, self.store, job.id_stem)
            run = _record(job, request, number)
            folder.write(files.SPEC, self._spec(job, run, folder))
            if job.stdin is not None:
                (folder.path / STDIN).write_bytes(job.stdin)
            await runs.add(tx, run)
        return Triggered(run, is_new=True)

    async def _make_way(self, job: Job) -> None:
        """With the service down, runs that have long ended may still hold their places."""
        read = self.store.read
        if await runs.count_running(read) >= self.limits.max_running:
            in_the_way = await runs.live(read)
        elif (key := job.exclusive_key) and (holder := await runs.holding(read, key)):
            in_the_way = [holder]
        else:
            return
        for finding in await watchdog.settle(self.store, in_the_way, convict=True):
            await watchdog.stop_remains(self.store, finding.run)

    def _folder(self, run: Run) -> RunFolder:
        return RunFolder.of(self.store.folder, run.number)

    def _spec(self, job: Job, run: Run, folder: RunFolder) -> Spec:
        action = job.action
        driver = [sys.executable, "-P", "-E", "-m", "actions.driver", str(folder.path)]
        orders = Orders(
            argv=driver if job.is_driven else action.command or [],
            cwd=str(action.cwd),
            stdin=None if job.stdin is None else STDIN,
            driven=job.is_driven,
            conducts=bool(job.steps),
            timeout=action.timeout,
            extend_step=EXTEND_STEP,
            heartbeat=action.heartbeat,
            stop_grace=job.stop_grace,
            quiet_after=action.quiet_after,
            leftovers="stop" if action.agent else action.leftovers,
            transcript_limit=self.limits.transcript,
        )
        return Spec(
            run_id=run.run_id,
            keeper=orders,
            job=job.frozen(),
            limits=self.limits,
            secrets=job.secrets,
        )


async def new_folder(tx: Writer, store: Store, name: str) -> tuple[int, RunFolder]:
    """Pass over a number whose id was taken by hand, or whose folder a crash has left behind."""
    number = await runs.last_number(tx)
    while True:
        number += 1
        folder = RunFolder.of(store.folder, number)
        if not folder.path.exists() and not await runs.by_id(tx, f"{name}-{number}"):
            folder.create()
            return number, folder


def _record(job: Job, request: Request, number: int) -> Run:
    action, now = job.action, clock.now()
    return Run(
        number=number,
        run_id=job.run_id or f"{job.id_stem}-{number}",
        action=job.name,
        origin=request.origin,
        request=request.key,
        chat=request.chat,
        topic=request.topic,
        parent=request.parent,
        exclusive_key=job.exclusive_key,
        streak_key=job.streak_key,
        choices=job.choices,
        command=mask(job.command_line, job.secrets),
        executor=job.executor or job.program,
        role=action.role,
        target_issue=action.target_issue,
        repo=action.repo,
        write_scope=action.write_scope,
        prompt_template=str(action.task_file) if action.task_file else None,
        branch=branch_of(action.cwd),
        recovery=action.recovery and mask(action.recovery, job.secrets),
        artifact=job.artifact and mask(job.artifact, job.secrets),
        share_output=action.share_output,
        timeout_seconds=action.timeout,
        heartbeat_interval_seconds=action.heartbeat,
        stale_after=action.stale_after,
        stop_grace=job.stop_grace,
        boot=now.boot,
        triggered_tick=now.tick,
        triggered_at=now.at,
    )
