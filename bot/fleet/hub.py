"""The running hub: keeps its server up, listens to each machine, and notes who is silent."""

import asyncio
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from actions.base import clock
from actions.fleet import presence, relayed, subjects
from actions.fleet.packets import Declined
from actions.fleet.presence import HELLOS, Presence
from bot.app import App
from bot.delivery.audience import Audience
from bot.fleet import certificate
from bot.fleet.connection import Connection, NotTaken, OutOfReach, Unsubscribe
from bot.fleet.forwarding import Forwarding
from bot.fleet.reception import HubContext, Reception
from bot.fleet.server import Server, ServerError
from bot.fleet.settings import Fleet
from store import fleet, marks, outbox
from store.fleet import Machine

TICK = 1.0

_SERVER_ANSWERS_WITHIN = 5.0
_SWEEP_EVERY = 60.0
_LONGEST_LIMIT = "fleet", "longest silent_after"


class Hub:
    def __init__(
        self, app: App, wake: Callable[[], None], wake_requests: Callable[[], None]
    ) -> None:
        self._app = app
        self._store = app.store
        self._wake = wake
        self._audience = Audience(app)
        self._password = secrets.token_hex(24)
        self._server = Server(app.store.folder, wake)
        self._context: HubContext | None = None
        self._recording = asyncio.Lock()
        self._receptions: dict[str, Reception] = {}
        self._subscriptions: dict[str, Unsubscribe] = {}
        self._logins: list[tuple[str, str, str | None]] | None = None
        self._accounts: dict[str, object] = {}
        self._presence = Presence()
        self._silent: set[str] = set()
        self._seen_at: dict[str, float] = {}
        self._ticked_at: float | None = None
        self._swept_at = 0.0
        self._misses = self._changes_in_force = 0
        self.forwarding = Forwarding(app, self._route, wake_requests)

    async def step(self, settings: Fleet) -> float:
        changes = await fleet.changes(self._store.read)
        known = await self._roster()
        logins = [(machine.name, machine.password, machine.invitation) for machine in known]
        if logins != self._logins:
            self._accounts = subjects.accounts(self._password, known)
        pair = await certificate.of_the_hub(self._store)
        await self._server.keep(settings, pair, self._accounts)
        try:
            context = await self._connected(settings, pair[0])
            await self._listen(context, known)
            if not await context.connection.answers(_SERVER_ANSWERS_WITHIN):
                raise OutOfReach
        except OutOfReach:
            self._ticked_at, self._misses = None, self._misses + 1
            if self._misses % 2 == 0:
                await self.close()
            raise ServerError("The fleet's server does not answer", "It is restarted.") from None
        self._misses, self._logins = 0, logins
        if changes != self._changes_in_force:
            async with self._store.write() as tx:
                await marks.put(tx, "fleet", "changes in force", changes)
            self._changes_in_force = changes
        tick = min(TICK, settings.silent_after / HELLOS)
        await self._update_presence(known, settings, tick)
        await self._remove_old_files()
        return tick

    async def close(self) -> None:
        await self._server.stop()
        if self._context:
            await self._context.connection.close()

    async def _roster(self) -> list[Machine]:
        now = clock.now().at
        known = await fleet.machines(self._store.read)
        if expired := [m.name for m in known if m.invited_until and m.invited_until <= now]:
            async with self._store.write() as tx:
                await fleet.drop_expired(tx, now)
        return [machine for machine in known if machine.name not in expired]

    async def _connected(self, settings: Fleet, pinned: str) -> HubContext:
        if not (self._context and self._context.connection.is_open):
            self._ticked_at, self._receptions, self._subscriptions = None, {}, {}
            await self._audience.load()
            login = subjects.HUB, self._password
            connection = await Connection.open(settings.own_address, pinned, *login, self._wake)
            self._context = HubContext(
                *(self._app, self._audience, settings, connection),
                *(self._hear, self._wake, self._recording),
            )
        self._context.settings = settings
        return self._context

    async def _listen(self, context: HubContext, known: Sequence[Machine]) -> None:
        """Subscribe to each machine, except one that floods: its packets then end at the server."""
        old, wanted, now = self._receptions, {}, time.monotonic()
        self._receptions = {m.name: old.get(m.name) or Reception(m.name, context) for m in known}
        for machine in known:
            reception = self._receptions[machine.name]
            if reception.shut_out_until < now:
                wanted[f"{subjects.TELL}.{machine.name}"] = reception.hear
            else:
                self._presence.hear(machine.name)
            if machine.invitation:
                wanted[f"{subjects.JOIN}.{machine.name}"] = reception.hear_invitee
        for subject in self._subscriptions.keys() - wanted:
            await self._subscriptions.pop(subject)()
        for subject in wanted.keys() - self._subscriptions:
            self._subscriptions[subject] = await context.connection.listen(subject, wanted[subject])

    def _hear(self, name: str) -> None:
        self._presence.hear(name)
        self._seen_at[name] = clock.now().at
        self.forwarding.hear(name)

    def _route(self, name: str) -> tuple[Connection, str] | None:
        reception = self._receptions.get(name)
        if reception and (why := reception.incompatibility):
            raise NotTaken(Declined(cause=why.cause, remedy=why.remedy))
        if self._context and reception and reception.process:
            return self._context.connection, reception.subject_of(reception.process)
        return None

    async def _update_presence(self, known: list[Machine], settings: Fleet, tick: float) -> None:
        """Record who is silent or back. Time in which the hub was held up does not count."""
        before, self._ticked_at = self._ticked_at, time.monotonic()
        passed = min(self._ticked_at - (before or self._ticked_at), 2 * tick)
        if seen := dict(self._seen_at):
            async with self._store.write() as tx:
                for name, at in seen.items():
                    await fleet.note_seen(tx, name, at)
            self._seen_at = dict(self._seen_at.items() - seen.items())
        longest = await marks.get(self._store.read, *_LONGEST_LIMIT) or 0
        change = self._presence.after(passed, known, settings.silent_after, longest)
        silent = {m.name for m in known if m.is_silent} | {m.name for m in change.silent}
        heard_again = self._silent - silent
        if change.silent or change.back or heard_again or change.longest_limit != longest:
            async with self._store.write() as tx:
                await presence.record(tx, change, clock.now().at)
                await marks.put(tx, *_LONGEST_LIMIT, change.longest_limit)
                for name in heard_again | {m.name for m in change.silent}:
                    await relayed.revise_run_cards(tx, name)
        self._silent = silent

    async def _remove_old_files(self) -> None:
        """Remove the machines' files that Telegram has taken, or that never arrived whole."""

        def remove() -> None:
            for file in folder.iterdir():
                with suppress(OSError):
                    if file not in needed and time.time() - file.stat().st_mtime > _SWEEP_EVERY:
                        file.unlink()

        folder = self._store.folder / relayed.FILES
        if time.monotonic() > self._swept_at + _SWEEP_EVERY and folder.is_dir():
            self._swept_at = time.monotonic()
            needed = {
                relayed.file_of(self._store.folder, notice.facts["machine"], notice.episode)
                for notice in await outbox.pending(self._store.read)
                if notice.kind == relayed.RelayedFile.kind
            }
            await asyncio.to_thread(remove)
