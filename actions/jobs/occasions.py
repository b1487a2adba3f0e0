"""Starts the runs of one due time or boot. Those that find the queue full stay owed.

A round is the runs of one time under `schedule_choices = "all"`: one for each choice.
"""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from actions.base import clock
from actions.base.refusal import Refusal
from actions.catalogue.catalogue import Catalogue
from actions.catalogue.launch import Launch, Request
from actions.runs import admission
from actions.runs.admission import QueueFull
from actions.runs.runner import Runner
from store import codec, marks, queue
from store.database import Reader, Writer
from store.runs import Run

TIME_FOR_WHAT_CAN_WAIT = 10.0
"""Seconds that one step may spend on rounds and catch-ups, so that no other schedule is missed."""
EVERY_ACTION = "*"
"""Marks a boot as done for every action. As in cron, a later `@reboot` waits for the next boot."""


@dataclass(frozen=True, slots=True)
class Occasion:
    """One due time of a schedule, or one boot. `key` identifies its request."""

    at: float
    key: str
    is_late: bool
    """It is a catch-up or a boot, so many others may be starting at the same time."""
    left: list[list[str]] = field(default_factory=list)
    """The choices of each run that it still owes, once it has begun."""


async def read_owed(db: Reader) -> dict[str, Occasion]:
    return codec.load(dict[str, Occasion], await marks.of_kind(db, marks.OWED))


class Starter:
    """Starts the runs of one scheduler step, and collects what was refused or is still owed."""

    def __init__(self, runner: Runner, catalogue: Catalogue, owed: Mapping[str, Occasion]) -> None:
        self._runner = runner
        self._db = runner.store.read
        self._catalogue = catalogue
        rounds = sum(each.schedule_choices == "all" for each in catalogue.actions.values())
        self._most_of_a_round = max(1, admission.MOST_WAITING // 2 // max(1, rounds))
        """How many runs of one round may wait. All rounds together leave half of the queue free."""
        self._ends_at = time.monotonic() + TIME_FOR_WHAT_CAN_WAIT
        self.owed = dict(owed)
        self.refused: dict[str, str] = {}

    async def begin(self, name: str, occasion: Occasion) -> None:
        """Start an occasion's runs.

        Choices that are still owed go first, so that none is starved.
        """
        owed = self.owed.get(name, occasion).left
        choices = self._catalogue.actions[name].scheduled_choices
        in_turn = sorted(choices, key=lambda each: each not in owed)
        await self._start(name, replace(occasion, left=in_turn))

    async def go_on(self, name: str) -> None:
        """Start more of the runs that an earlier step left owed."""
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
        """Trigger a run. If it is refused and `insists` is set, queue it for a free place."""
        try:
            return (await self._runner.start_soon(launch, request)).run
        except Refusal:
            if not insists:
                raise
        return (await self._runner.start_soon(launch, replace(request, queues=True))).run


@dataclass(frozen=True, slots=True)
class Boot:
    """The current boot, and the actions whose `@reboot` run it has had."""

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
