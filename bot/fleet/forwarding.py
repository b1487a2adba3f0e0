"""Sends the hub's requests until each is answered or its time is up.

A request has two halves. The machine first stores a claim and shows its clocks. The hub grants the
first claim that it sees, and only the store that holds that claim may proceed. So a restart loses
no request, a clone runs none twice, and one that was never granted has surely not started.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from actions.base import clock
from actions.base.durations import HOUR
from actions.fleet import requests
from actions.fleet.packets import Announce, Claimed, Execute, Outcome, Request
from bot.app import App
from bot.fleet.connection import Connection, NotTaken, OutOfReach
from store import fleet
from store.fleet import Fate, Forwarded

CLAIM_WITHIN = 3.0
OUTCOME_WITHIN = 15.0

_AGAIN_AFTER = {"waiting": 1.0, "following": 5.0, "in doubt": 30.0}
"""Or as soon as its machine is heard."""

WayToAMachine = Callable[[str], tuple[Connection, str] | None]
"""To a machine's one live process, if it has been heard. Raises `NotTaken` for another protocol."""


class Forwarding:
    def __init__(self, app: App, route: WayToAMachine, wake: Callable[[], None]) -> None:
        self._app = app
        self._store = app.store
        self._route = route
        self._wake = wake
        self._sending: dict[str, asyncio.Task[None]] = {}
        self._rests_until: dict[str, dict[str, float]] = {}
        """By machine and key."""

    def hear(self, machine: str) -> None:
        if self._rests_until.get(machine):
            self._rests_until[machine].clear()
            self._wake()

    async def step(self) -> float:
        busy = {name for name, task in self._sending.items() if not task.done()}
        by_machine = defaultdict(list)
        for request in await fleet.open_requests(self._store.read):
            if requests.is_to_be_given_up(request, clock.now()):
                async with self._store.write() as tx:
                    await requests.give_up(tx, request.key, clock.now().at)
            else:
                by_machine[request.machine].append(request)
        self._sending = {name: self._sending[name] for name in busy}
        self._rests_until = {name: self._rests_until.get(name, {}) for name in by_machine}
        for name, own in by_machine.items():
            now, rests = time.monotonic(), self._rests_until[name]
            if name not in busy and any(rests.get(request.key, 0) <= now for request in own):
                rests |= {request.key: now + _AGAIN_AFTER[request.state] for request in own}
                self._sending[name] = self._app.in_background(self._send_in_order(own))
                self._sending[name].add_done_callback(lambda _: self._wake())
        return 1.0 if by_machine else HOUR

    async def _send_in_order(self, own: list[Forwarded]) -> None:
        for request in own:
            try:
                if (route := self._route(request.machine)) is None:
                    return
                outcome = await self._send(request, *route)
            except OutOfReach:
                return
            except NotTaken as refused:
                if refused.declined.wait:
                    return
                outcome = Outcome(result="refused", text=str(refused))
                await self._settle(request, "declined", outcome)
                continue
            if outcome:
                await self._settle(request, _fate(request, outcome), outcome)

    async def _send(self, request: Forwarded, line: Connection, subject: str) -> Outcome | None:
        claimed = await line.ask(subject, Announce(key=request.key), Claimed, CLAIM_WITHIN)
        left = requests.seconds_left(request, clock.now())
        if request.claim is None:
            async with self._store.write() as tx:
                if left <= 0 or not await fleet.grant_claim(tx, request.key, claimed.claim):
                    return None
        elif request.claim != claimed.claim:  # A clone, or a store that has been put back.
            return Outcome(result="unclaimed") if left <= 0 else None
        theirs = claimed.now
        proceed = Execute(
            key=request.key,
            claim=claimed.claim,
            until=replace(theirs, at=theirs.at + left, tick=theirs.tick + left),
            wish=Request.model_validate(request.wish),
            chat=request.chat,
            topic=request.topic,
        )
        return await line.ask(subject, proceed, Outcome, OUTCOME_WITHIN)

    async def _settle(self, request: Forwarded, fate: Fate, outcome: Outcome) -> None:
        answer = outcome.model_dump(mode="json", exclude_defaults=True)
        if (fate, answer) != (request.state, request.answer):
            async with self._store.write() as tx:
                await requests.settle(tx, request.key, fate, clock.now().at, answer)


def _fate(request: Forwarded, outcome: Outcome) -> Fate:
    if outcome.result in ("expired", "unclaimed"):
        return "expired" if outcome.result == "expired" else "unknown"
    return "following" if request.follows and outcome.has_an_open_run else "answered"
