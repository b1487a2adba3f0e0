"""The hub as a machine's channel. It gets every notice, and recognises one that is repeated."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from actions.base import clock
from actions.fleet.packets import (
    PIECE,
    FilePiece,
    MachinePacket,
    ProblemNews,
    RelayedMessage,
    WireButton,
    WireFile,
)
from actions.problems.news import News
from actions.runs.notices import QuestionAsked
from bot.app import App
from bot.commands import dispatch
from bot.delivery import keyboard
from bot.delivery.channel import Channel, ChannelError, Parcel, Place, Receipt, Turn
from bot.delivery.compose import is_upload
from bot.delivery.owed import NewsNotice
from bot.delivery.pacing import RetryState
from bot.fleet import hello, obeying, relayed_texts
from bot.fleet.connection import NotTaken, TokenBucket
from store import outbox, runs
from store.outbox import StoredNotice

PACE = 100, 30.0
"""Well within what the hub allows, which also has to cover hellos and files."""

ALERT_CHAT = Place(0)


class HubChannel(Channel[Place]):
    name = "the hub"
    takes_digests = False
    """The hub makes the digests. One made here could differ when it is sent again."""
    knows_a_repeat = True

    def __init__(
        self, app: App, process: str, tell: Callable[[MachinePacket], Awaitable[None]]
    ) -> None:
        self._app = app
        self._store = app.store
        self._process = process
        self._tell = tell
        self._pace = TokenBucket(*PACE)
        self._held_until = {True: 0.0, False: 0.0}
        """When the hub takes new messages again: replies under True, the rest under False."""
        self.retries = RetryState()
        self.alert_place: Place | None = None
        """The hub's alert chat, which is known while there is a connection."""

    async def in_turn(self, pending: list[StoredNotice]) -> list[StoredNotice]:
        return self.retries.in_turn(pending if self.alert_place else [])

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
            if await obeying.may_be_pressed_at_the_hub(self._app, button.words)
        ]
        keys, tokens = keyboard.lay_out(buttons, f"{first.id}.{first.revision}", clock.now().at)
        # A message needs no record of doubt, since the hub takes a repeat as an edit.
        edits = first.message_id or (None if isinstance(first, NewsNotice) else first.id)
        message = replace(parcel.message, buttons=buttons)
        return replace(parcel, message=message, edits=edits, keys=keys, tokens=tokens)

    async def send(self, parcel: Parcel[Place]) -> Receipt:
        self._pace.take(clock.now().tick)
        packet = await self._packet(parcel)
        content = parcel.message.document.content if parcel.message.document else b""
        for offset in range(0, len(content), PIECE):
            piece = content[offset : offset + PIECE]
            await self._tell(FilePiece(process=self._process, offset=offset, content=piece))
        await self._tell(packet)
        return packet.number or -1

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

    def chat_of(self, place: Place) -> int:
        known = self.alert_place if place == ALERT_CHAT else place
        return known.chat if known else -1

    async def _packet(self, parcel: Parcel[Place]) -> RelayedMessage:
        """The parcel as a packet. A page that replaces another goes under that one's number."""
        db, notice, message = self._store.read, parcel.first, parcel.message
        news = notice.news if isinstance(notice, NewsNotice) else None
        original = None if news else await outbox.by_id(db, parcel.edits) or notice
        run = await runs.by_number(db, notice.run or 0)
        is_a_drill = run is not None and run.is_a_drill
        file, looks = message.document, (dispatch.only_looks(b.words) for b in message.buttons)
        return RelayedMessage(
            process=self._process,
            number=original.id or 0 if original else 0,
            born_at=original.created_at if original else clock.now().at,
            version=(max(notice.id or 0, 0), notice.revision),
            lines=relayed_texts.to_wire(message),
            buttons=[
                WireButton(label=label[:100], data=data, only_looks=only_looks)
                for (label, data), only_looks in zip(parcel.keys, looks, strict=True)
            ],
            file=file and WireFile(name=file.name, size=len(file.content), is_photo=file.is_photo),
            silent=message.silent,
            urgent=message.urgent,
            only_as_an_edit=message.only_as_an_edit,
            open_run=message.open_run,
            is_alert=not news.lead.facts.get("is_minor") if news else notice.alert,
            is_pressing=is_a_drill or notice.kind == QuestionAsked.kind,
            problem=news and _problem_news(news, notice.created_at),
            chat=notice.chat,
            topic=notice.topic,
            request=notice.episode.removeprefix("hub ")[:400] if notice.chat else None,
        )


def _problem_news(news: News, raised_at: float) -> ProblemNews:
    """`once` stays the same as the news grows, in case the hub has it and its answer was lost."""
    lead = news.lead
    first = news.rows[0][0] if lead.is_open else lead
    insisted = max(((p.id, p.insists) for p, t in news.rows if p.insists > t.insists), default="")
    once = f"{news.says} {first.id} {first.since} {insisted} {news.is_a_reminder and raised_at}"
    return ProblemNews(
        **hello.facts_of(lead) | {"failures": news.failures},
        once=None if news.says == "edit" else once,
        is_over=not lead.is_open,
        is_set_aside=lead.is_set_aside,
        is_no_good_news=bool(lead.facts.get("is_no_good_news")),
    )
