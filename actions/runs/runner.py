"""Turns a launch into a run: write the intent down, commit it, and only then start anything."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, replace

from actions.base import clock
from actions.base.background import Background
from actions.base.refusal import Expired, Refusal
from actions.catalogue.launch import Inputs, Launch, Limits, Request
from actions.health import registry
from actions.keeper import files
from actions.runs import freezing, launcher, reconciler
from actions.runs.admission import Join, Wait, admit
from actions.runs.folder import RunFolder
from actions.runs.judge import START_WITHIN, Verdict
from actions.runs.queueing import Queueing, Remake, in_the_way_of, places_for
from store import queue, renaming, runs, steps
from store.cause import Cause
from store.database import Reader, Store, Writer, needing_room
from store.errors import StoreError
from store.runs import Ending, Event, Run

HEAD_START = 0.02
"""Seconds that a caller waits for a launch. A slower one goes on in the background."""

_LAST_IN_LINE = 2**62
_MAKE_WAY_EVERY = 0.25
_LAUNCH_AGAIN_AFTER = 0.5
_ROOM_FOR_A_RUN = 8, 1 << 13
"""How many files, and of what size, a run's keeper and driver need at their start."""


@dataclass(frozen=True, slots=True)
class Triggered:
    run: Run
    is_new: bool
    """False if this request has a run already, or another run of the action is under way."""


class Runner:
    """Triggers, launches, cancels and extends runs."""

    def __init__(self, store: Store, limits: Limits, remake: Remake | None = None) -> None:
        self.store = store
        self.limits = limits
        self.launcher = launcher.Launcher(store)
        self.background = Background()
        self._inputs = Inputs()
        self.queueing = Queueing(store, remake)
        self._stopping: dict[int, asyncio.Task[None]] = {}
        self._made_way_at = 0.0

    async def start(self, launch: Launch, request: Request) -> Triggered:
        """Trigger and launch, for a caller that has nothing else to do meanwhile."""
        launch = await self._inputs.read(launch)
        triggered = await self.trigger(launch, request)
        if _is_ours_to_launch(triggered, request):
            await self.launch(triggered.run, replace(launch, is_frozen=not triggered.is_new))
        return triggered

    async def start_soon(self, launch: Launch, request: Request) -> Triggered:
        """Return once the run is recorded. No disk, keeper or other run is waited for."""
        launch = await self._inputs.read_if_quick(launch)
        triggered = await self.trigger(launch, request)
        if _is_ours_to_launch(triggered, request):
            await self.launch_soon(triggered.run, replace(launch, is_frozen=not triggered.is_new))
        return triggered

    async def trigger(self, launch: Launch, request: Request) -> Triggered:
        """Record a run, join the one under way, or raise a Refusal.

        Other runs are judged first only if one of them is in the way, which is rare.
        """
        async with self.store.write() as tx:
            if triggered := await self._enter(tx, launch, request, only_if_clear=True):
                return triggered
        draft = await _record_of(self.store.read, launch, request, _LAST_IN_LINE)
        # The service hears of every end, and need not look at all the places for each request.
        limit, with_places = self.limits.max_running, not self.queueing.is_in_the_service
        await self._judge(await in_the_way_of(self.store.read, draft, limit, with_places))
        async with self.store.write() as tx:
            triggered = await self._enter(tx, launch, request, only_if_clear=False)
        assert triggered is not None
        return triggered

    async def note_refusal(self, launch: Launch, request: Request, refusal: Refusal) -> None:
        """Record that a cron line's run was refused, since nobody reads its stderr."""
        async with self.store.write() as tx:
            draft = await _record_of(tx, launch, request, _LAST_IN_LINE)
            await registry.note_refusal(tx, draft, launch, refusal.cause)

    async def launch(self, run: Run, launch: Launch) -> None:
        """Hand a recorded run to a keeper.

        This is safe to repeat: only one keeper can claim a run.
        """
        launch = await self._inputs.read(launch)
        if launch.launch_error:
            await self._fail(run, launch.launch_error, may_be_claimed=False)
            return
        self.queueing.hold(run, launch)
        if run.waiting_for:
            with suppress(OSError):  # Then its spec is made when its turn comes.
                await self._complete_the_spec(run, launch)
            return
        # A driver's child waits out trouble. Whoever else has asked hears of it at once.
        give_up = time.monotonic() + (files.TROUBLE_TIMEOUT if run.parent else 0)
        while why := await self._hand_to_a_keeper(run, launch):
            if time.monotonic() >= give_up or launcher.observe(self._folder(run)).cancel_asked:
                await self._fail(run, why, may_be_claimed=True)
                break
            await asyncio.sleep(_LAUNCH_AGAIN_AFTER)
        # A keeper that died early has woken nobody, and an idle service looks only now and then.
        self.store.wake_the_service(str(run.number))

    async def launch_soon(self, run: Run, launch: Launch) -> None:
        await asyncio.wait([self.background.start(self.launch(run, launch))], timeout=HEAD_START)

    async def finish(self) -> None:
        """Wait for background work, so that a verb leaves no launch or stop half done."""
        await asyncio.gather(*self.background.tasks, return_exceptions=True)

    @property
    def is_stopping_orphans(self) -> bool:
        return bool(self._stopping)

    async def advance(self) -> None:
        """Launch the waiting runs whose turn has come, if they are this process's to launch."""
        if time.monotonic() > self._made_way_at + _MAKE_WAY_EVERY and self.queueing.is_unserved:
            self._made_way_at = time.monotonic()
            await self._judge(await queue.to_judge(self.store.read, clock.now().tick))
        for run in await self.queueing.admit_the_next(self.limits.max_running):
            await self.relaunch_soon(run)

    async def relaunch_soon(self, run: Run) -> None:
        """Launch an admitted run whose requester may have gone."""

        async def relaunch() -> None:
            await self.launch(run, await self.queueing.launch_of(run))

        await asyncio.wait([self.background.start(relaunch())], timeout=HEAD_START)

    async def rehearse(self, launch: Launch) -> None:
        """Raise whatever would keep a run of this launch from being recorded. Nothing stays."""
        async with self.store.write() as tx, tx.rehearsal():
            run = await self._add(tx, replace(launch, reader=None), Request("drill"))
            count, size = _ROOM_FOR_A_RUN
            for number in range(count):
                (self._folder(run).path / f"room-{number}").write_bytes(bytes(size))

    def stop_orphans(self, run: Run) -> asyncio.Task[None]:
        """Stop a run's orphans in the background, unless that is already under way."""
        if run.number not in self._stopping:
            task = self.background.start(reconciler.stop_orphans(self.store, run))
            self._stopping[run.number] = task
            task.add_done_callback(lambda _: self._stopping.pop(run.number))
        return self._stopping[run.number]

    async def cancel(self, run: Run, who: str) -> None:
        await self._ask(run, files.CANCEL, f"cancel asked by {who}")
        latest = await runs.by_number(self.store.read, run.number) or run
        if latest.next_attempt:  # It had failed, and its retry was decided, before we asked.
            await self.cancel(await runs.latest_attempt(self.store.read, latest), who)
        elif latest.waiting_for:  # It has no keeper to hear of it.
            await self._judge([latest])
            self.store.wake_the_service(str(run.number))

    async def extend(self, run: Run, who: str, request: str) -> None:
        """Move the deadline by one step. The same request moves it only once."""
        await self._ask(run, files.EXTEND + request, f"extension asked by {who}")

    async def _ask(self, run: Run, request: str, event: str) -> None:
        with needing_room():
            launcher.ask(self._folder(run), request)
        async with self.store.write() as tx:
            await runs.note(tx, Event(run.number, clock.now().at, "request", event))

    async def _enter(
        self, tx: Writer, launch: Launch, request: Request, *, only_if_clear: bool
    ) -> Triggered | None:
        """Apply admission's decision.

        With `only_if_clear`, return None if anything is in the way.
        """
        if request.key and (earlier := await runs.by_request(tx, request.key)):
            return Triggered(earlier, is_new=False)
        draft, tick = await _record_of(tx, launch, request, _LAST_IN_LINE), clock.now().tick
        places = await places_for(tx, draft, self.limits.max_running, tick)
        decision = admit(draft, places, tick, queues=request.queues)
        match decision:
            case Join() | Wait() | Refusal() if only_if_clear:
                return None
            case Join(under_way):
                return Triggered(under_way, is_new=False)
            case Refusal():
                raise decision
        if launch.run_id and await runs.by_id(tx, launch.run_id):
            raise Refusal("That run id is taken", "Choose another.", launch.run_id)
        wait = decision if isinstance(decision, Wait) else None
        return Triggered(await self._add(tx, launch, request, wait), is_new=True)

    async def _add(
        self, tx: Writer, launch: Launch, request: Request, wait: Wait | None = None
    ) -> Run:
        number, folder = await freezing.new_folder(tx, self.store, launch.id_stem)
        run = await _record_of(tx, launch, request, number)
        # The machine may have slept since the request was taken.
        if request.until and clock.is_past(request.until, clock.now()):
            raise Expired("That came too late", "Nothing was started. Ask again.")
        if parent := await runs.by_number(tx, run.parent) if run.parent else None:
            # It may outlive its parent for a moment, and nobody else is to start in that moment.
            run = replace(run, locks=sorted({*run.locks, *parent.locks}))
        run = await registry.note_trigger(tx, run, launch)
        freezing.freeze(launch, run, self.limits, folder)
        if wait:
            run = replace(run, waiting_for=wait.waiting_for, behind=wait.behind)
        if wait or run.is_a_drill:
            run = replace(run, awaited_key=run.exclusive_key, exclusive_key=None)
        await queue.add(tx, run)
        if request.step:
            await steps.put(tx, replace(request.step, child=run.number))
        return run

    async def _judge(self, in_the_way: list[Run]) -> None:
        """Reconcile the runs in the way.

        With no service, ended runs may still hold their places.
        """
        for finding in await reconciler.reconcile(self.store, in_the_way, mark_failed=True):
            if finding.run.has_orphans:
                self.stop_orphans(finding.run)

    async def _hand_to_a_keeper(self, run: Run, launch: Launch) -> str | None:
        """Start a keeper for the run. Return the reason if it did not claim the run."""
        try:
            await self._complete_the_spec(run, launch)
            environment = launch.launch_environment
            if launch.is_frozen:
                environment = freezing.current_environment(self._folder(run), launch)
            async with asyncio.timeout(START_WITHIN):
                last_words = await self.launcher.start(run, environment, launch.is_piped)
        except freezing.Mismatch as mismatch:
            return str(mismatch)
        except TimeoutError:
            return None  # The judge fails it as never started.
        except OSError as error:
            return f"its keeper could not be started: {error.strerror}"
        if launcher.observe(self._folder(run)).claimed:
            return None
        return ": ".join(filter(None, ["its keeper ended before it could start", last_words]))

    async def _complete_the_spec(self, run: Run, launch: Launch) -> None:
        """Write the spec of a run that was recorded before its inputs had been read."""
        if not (self._folder(run).path / files.SPEC).exists():
            run = freezing.relabelled(run, launch)
            freezing.freeze(launch, run, self.limits, self._folder(run))
            with suppress(StoreError):  # These are only labels.
                async with self.store.write() as tx:
                    await runs.relabel(tx, run)

    async def _fail(self, run: Run, reason: str, *, may_be_claimed: bool) -> None:
        evidence = launcher.observe(self._folder(run))
        if not evidence.claimed and not evidence.cancel_asked:
            ending = Ending(
                "failed", Cause.LAUNCH, clock.now().at, reason, has_orphans=may_be_claimed
            )
            async with self.store.write() as tx:
                await reconciler.record(tx, run, Verdict(ending=ending))
            self.store.wake_the_service(str(run.number))  # For whatever waits behind it.

    def _folder(self, run: Run) -> RunFolder:
        return RunFolder.of(self.store.folder, run.number)


async def _record_of(db: Reader, launch: Launch, request: Request, number: int) -> Run:
    """Draft a run's record. A step whose action was renamed takes the new name's exclusive key."""
    run = freezing.record_of(launch, request, number)
    if not (run.parent and run.exclusive_key):
        return run
    return replace(run, exclusive_key=await renaming.current_name(db, run.exclusive_key))


def _is_ours_to_launch(triggered: Triggered, request: Request) -> bool:
    """Whether to launch the run.

    A repeated request does so too, if the first did not get that far.
    """
    run = triggered.run
    return triggered.is_new or (request.queues and run.state == "triggered")
