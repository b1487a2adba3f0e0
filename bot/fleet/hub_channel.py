"""The hub as a machine's channel. It gets every notice, and knows a repeat when it sees one."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from actions.base import clock
from actions.fleet.allowance import Allowance
from actions.fleet.packets import PIECE, FilePiece, FromAMachine, Said, WiredButton, WiredFile
from actions.health.incidents import RunFailed
from actions.runs.folder import RunFolder
from actions.runs.notices import QuestionAsked
from bot.app import App
from bot.chat import commands, rights
from bot.fleet.connection import NotTaken
from bot.notify import keyboard, quiet
from bot.notify.channel import Channel, Parcel, Receipt, Turn
from bot.notify.errors import ChannelError
from bot.notify.place import Place
from bot.notify.retries import RetryState
from bot.notify.wording import is_an_all_clear, is_upload
from bot.texts import relayed
from store import outbox, runs
from store.database import Writer
from store.outbox import StoredNotice

PACE = 100, 30.0
"""Well within what the hub allows, which also has to cover hellos and files."""

ALERT_CHAT = Place(0)


class HubChannel(Channel[Place]):
    name = "the hub"
    takes_digests = False
    """The hub makes them. One of ours could differ when it is sent again."""

    def __init__(
        self, app: App, process: str, tell: Callable[[FromAMachine], Awaitable[None]]
    ) -> None:
        self._app = app
        self._store = app.store
        self._process = process
        self._tell = tell
        self._pace = Allowance(*PACE)
        self._held_until = {True: 0.0, False: 0.0}
        """For replies, and for the rest."""
        self.retries = RetryState()
        self.alert_place: Place | None = None
        """Known while there is a connection."""

    async def pending(self) -> list[StoredNotice]:
        pending = await outbox.pending(self._store.read) if self.alert_place else []
        return self.retries.in_turn(pending)

    def turn_of(self, notice: StoredNotice, now: float) -> Turn[Place]:
        place = ALERT_CHAT if notice.chat is None else Place(notice.chat, notice.topic)
        held_until = 0 if notice.message_id else self._held_until[notice.chat is not None]
        return Turn(
            place, max(held_until, self._pace.ready_at, self.retries.ready_at(notice, place))
        )

    def gets_alerts(self, place: Place) -> bool:
        return place in (ALERT_CHAT, self.alert_place)

    async def pack(self, parcel: Parcel[Place]) -> Parcel[Place]:
        first = parcel.first
        buttons = [
            button
            for button in parcel.message.buttons
            if await rights.is_open_to_the_hub(self._app, button.words)
        ]
        keys, tokens = keyboard.lay_out(buttons, f"{first.id}.{first.revision}", clock.now().at)
        # As an edit, it is never marked as a possible repeat.
        edits, message = first.message_id or first.id, replace(parcel.message, buttons=buttons)
        return replace(parcel, message=message, edits=edits, keys=keys, tokens=tokens)

    async def send(self, parcel: Parcel[Place]) -> Receipt:
        self._pace.take(time.monotonic())
        said = await self._wired(parcel)
        content = parcel.message.document.content if parcel.message.document else b""
        for offset in range(0, len(content), PIECE):
            piece = content[offset : offset + PIECE]
            await self._tell(FilePiece(process=self._process, offset=offset, content=piece))
        await self._tell(said)
        return said.number

    async def failed(self, parcel: Parcel[Place], error: ChannelError, now: float) -> None:
        if isinstance(error, NotTaken) and error.declined.wait:
            wait = error.declined.wait * (30 if is_upload(parcel.first) else 1)
            self.retries.rest(parcel.first, now + wait)
            self._held_until[parcel.first.chat is not None] = now + error.declined.wait
        elif isinstance(error, NotTaken):
            self.retries.rejected(parcel.notices, parcel.place)
            self.retries.failed(parcel.notices, now)
        else:
            self.retries.line_failed(now)

    async def record_doubt(self, tx: Writer, notice: StoredNotice, in_doubt: bool) -> None:
        pass

    async def record_sent(self, tx: Writer, parcel: Parcel[Place], receipt: Receipt) -> None:
        place = self.alert_place if parcel.place == ALERT_CHAT else parcel.place
        await outbox.mark_sent(tx, parcel.first, place.chat if place else -1, receipt)

    def recorded(self, parcel: Parcel[Place]) -> None:
        if parcel.first.kind == RunFailed.kind and parcel.first.run:
            RunFolder.of(self._store.folder, parcel.first.run).mark_told()

    async def record_failure(
        self, tx: Writer, parcel: Parcel[Place], error: ChannelError, now: float
    ) -> None:
        pass  # The link notes when the hub is out of reach.

    async def record_dropped(self, tx: Writer, notice: StoredNotice) -> None:
        await outbox.mark_sent(tx, notice, notice.sent_chat, notice.message_id)

    async def _wired(self, parcel: Parcel[Place]) -> Said:
        """A page that takes the place of another goes under that one's number."""
        db, notice, message = self._store.read, parcel.first, parcel.message
        original = await outbox.by_id(db, parcel.edits) or notice
        run = await runs.by_number(db, notice.run or 0)
        is_a_drill = run is not None and run.origin == "drill"
        file, looks = message.document, (commands.only_looks(b.words) for b in message.buttons)
        return Said(
            process=self._process,
            number=original.id or 0,
            born_at=original.created_at,
            version=(notice.id or 0, notice.revision),
            lines=relayed.wired(message),
            buttons=[
                WiredButton(label=label[:100], data=data, only_looks=only_looks)
                for (label, data), only_looks in zip(parcel.keys, looks, strict=True)
            ],
            file=file and WiredFile(name=file.name, size=len(file.content), is_photo=file.is_photo),
            silent=message.silent,
            urgent=message.urgent or await quiet.is_urgent(self._app, parcel.notices),
            only_as_an_edit=message.only_as_an_edit,
            open_run=message.open_run,
            is_alert=notice.alert,
            is_an_all_clear=is_an_all_clear(notice),
            is_pressing=is_a_drill or notice.kind == QuestionAsked.kind,
            incident=notice.incident and notice.incident[:400],
            chat=notice.chat,
            topic=notice.topic,
            request=notice.episode.removeprefix("hub ")[:400] if notice.chat else None,
        )
