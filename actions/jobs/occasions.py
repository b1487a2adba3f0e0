"""Starts the runs of one scheduled time or boot. What finds no room in the queue stays owed."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace

from actions.base import clock
from actions.base.refusal import Refusal
from actions.catalogue.catalogue import Catalogue
from actions.catalogue.launch import Launch, Request
from actions.runs import admission
from actions.runs.admission import QueueFull
from actions.runs.runner import Runner
from store import marks, queue
from store.database import Reader, Writer
from store.runs import Run

TIME_FOR_WHAT_CAN_WAIT = 10.0
"""Of one step, for rounds and catch-ups. A longer one could make other schedules miss a time."""
EVERY_ACTION = "*"
"""As in cron, a schedule that is added after the service's first start waits for the next boot."""


@dataclass(frozen=True, slots=True)
class Occasion:
    at: float
    key: str
    is_late: bool
    """It comes with the service's return, as many others may."""
    left: list[list[str]] = field(default_factory=list)
    """Once it has been begun, the choices of each run that is still owed."""


async def read_owed(db: Reader) -> dict[str, Occasion]:
    stored = await marks.of_kind(db, marks.OWED)
    return {name: Occasion(**facts) for name, facts in stored.items()}


async def put_owed(tx: Writer, owed: Mapping[str, Occasion]) -> None:
    await marks.replace_kind(tx, marks.OWED, {name: asdict(each) for name, each in owed.items()})


class Starter:
    """For one step of the schedules. It gathers what was refused, and what is still owed."""

    def __init__(self, runner: Runner, catalogue: Catalogue, owed: Mapping[str, Occasion]) -> None:
        self._runner = runner
        self._db = runner.store.read
        self._catalogue = catalogue
        rounds = sum(each.schedule_choices == "all" for each in catalogue.actions.values())
        self._most_of_a_round = max(1, admission.MOST_WAITING // 2 // max(1, rounds))
        """That may wait at once: all rounds together leave half of the queue to others."""
        self._ends_at = time.monotonic() + TIME_FOR_WHAT_CAN_WAIT
        self.owed = dict(owed)
        self.refused: dict[str, str] = {}

    async def begin(self, name: str, occasion: Occasion) -> None:
        """What an earlier time still owes goes first, so that no choice is always left out."""
        owed = self.owed.get(name, occasion).left
        choices = self._catalogue.actions[name].scheduled_choices
        in_turn = sorted(choices, key=lambda each: each not in owed)
        await self._start(name, replace(occasion, left=in_turn))

    async def go_on(self, name: str) -> None:
        if await queue.length(self._db) < admission.MOST_WAITING_UNASKED:
            await self._start(name, self.owed[name])

    async def _start(self, name: str, occasion: Occasion) -> None:
        scheduled = self._catalogue.actions[name].scheduled_choices
        left = [each for each in occasion.left if each in scheduled]
        is_a_round = len(scheduled) > 1
        insists = occasion.is_late or is_a_round
        waiting = await queue.count_scheduled(self._db, name) if is_a_round else 0
        while left and waiting < self._most_of_a_round:
            if insists and time.monotonic() > self._ends_at:
                break
            key = occasion.key if left[0] == scheduled[0] else " ".join([occasion.key, *left[0]])
            request = Request("schedule", key=key, is_patient=is_a_round)
            try:
                launch = self._catalogue.scheduled_launch(name, left[0])
                run = await self._trigger(launch, request, insists=insists)
            except Refusal as refusal:
                if not (insists and isinstance(refusal, QueueFull)):
                    self.refused[name] = refusal.cause
                    left = []
                break
            del left[0]
            waiting += run.request == key and run.waiting_for is not None
        self.owed.pop(name, None)
        if left:
            self.owed[name] = replace(occasion, left=left)

    async def _trigger(self, launch: Launch, request: Request, *, insists: bool) -> Run:
        """One that `insists` waits for a free place, where another is refused."""
        try:
            return (await self._runner.start_soon(launch, request)).run
        except Refusal:
            if not insists:
                raise
        return (await self._runner.start_soon(launch, replace(request, queues=True))).run


@dataclass(frozen=True, slots=True)
class Boot:
    id: str
    done: frozenset[str]

    def owes(self, action: str) -> bool:
        return self.done.isdisjoint((EVERY_ACTION, action))


async def read_boot(db: Reader) -> Boot:
    boot, stored = clock.now().boot, await marks.of_kind(db, marks.BOOTED)
    return Boot(boot, frozenset(name for name, last in stored.items() if last == boot))


async def note_booted(tx: Writer, actions: Iterable[str]) -> None:
    for action in actions:
        await marks.put(tx, marks.BOOTED, action, clock.now().boot)
