"""What a text or a press of someone who is heard asks for, and what that leaves behind."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from actions.base import clock
from actions.base.masking import mask
from actions.base.refusal import Refusal
from actions.base.values import as_number
from actions.runs.notices import Card
from bot.app import App
from bot.chat import buttons, parsing, replies
from bot.commands import dispatch
from bot.commands.contract import Request
from bot.commands.results import Refused, Result
from bot.commands.rights import is_an_operator
from bot.delivery.channel import Place
from bot.delivery.keyboard import KEY, ButtonsGone
from bot.views import explained
from store import audit, button_tokens, lineage, outbox, runs
from store.button_tokens import ButtonToken
from store.database import Reader, Writer
from store.errors import StoreError
from store.outbox import Notice, StoredNotice
from store.runs import Run

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Effect:
    """All that one update leaves behind, committed together with the fact that it was handled."""

    entry: audit.AuditEntry | None = None
    notices: Sequence[StoredNotice] = ()
    unspent: tuple[str, ButtonToken] | None = None
    result: Result | None = None


@dataclass(frozen=True, slots=True)
class Incoming:
    """A text or a button press, whoever it is from."""

    user: int
    place: Place
    message_id: int
    text: str
    press: str | None = None
    sent_at: float | None = None
    flaw: str | None = None
    first_name: str = ""
    is_offered: bool = False
    """Telegram shows the pressed button on that message, so its data is not forged."""
    passed_on: Request | None = None
    """From a hub: its request's words, options and approval, and what it says of the sender."""
    shown_at: float | None = None
    """When the message with the pressed button was sent."""

    @property
    def reply_to(self) -> int | None:
        return self.message_id if self.place.chat < 0 else None


async def answer(app: App, said: Incoming, key: str, username: str) -> Effect:
    said = replace(said, text=_encodable(said.text), first_name=_encodable(said.first_name))
    now, request = clock.now().at, _request_of(said, key)
    is_trusted, token = is_an_operator(app, request), None
    try:
        if said.press:
            press = await buttons.resolve(app.store, said.text, key, now, may_spend=is_trusted)
            token = press.spent
            if not said.text.startswith(KEY):
                await _refuse_a_reused_number(app.store.read, press.words, said.shown_at)
            request = replace(
                request, words=press.words, approves=token.approves if token else None
            )
            if press.skip is not None:
                request = replace(request, skip=press.skip, turns_a_page=True)
        elif said.passed_on:
            _refuse_what_needs_a_button(request.words)
        elif words := parsing.words_of(said.text, username, said.place.chat > 0):
            request = replace(request, words=words)
            await _refuse_a_repeat(app.store.read, words, said.sent_at)
        else:
            return Effect()
        spelt = request.words if said.press else parsing.respelt(request.words)
        result = await dispatch.carry_out(app, replace(request, words=spelt))
        notices = await _notices(app, said, request, result)
    except Refusal as refusal:
        return await _refused(app, said, request, await explained(app, refusal), token)
    except StoreError:
        raise
    except Exception as error:
        log.exception("A command failed")
        why = error.strerror if isinstance(error, OSError) else type(error).__name__
        failure = Refusal(f"That went wrong on my side ({why})", "See the service's log.")
        return await _refused(app, said, request, failure, token)
    # With forged data, a viewer could otherwise write a page over an alert.
    if request.turns_a_page and (is_trusted or said.is_offered) and await _is_known(app, said):
        notices = [_in_place(said, notice) for notice in notices]
    if token and token.answers and not result.leaves_buttons:
        notices.append(_in_place(said, _addressed(ButtonsGone(), said, key)))
    outcome = result.label + (f" {result.run.run_id}" if result.run else "")
    return Effect(entry_of(said, " ".join(request.words), outcome), notices, result=result)


def _request_of(said: Incoming, key: str) -> Request:
    """Without the words of a text or a press."""
    return replace(
        said.passed_on or Request([], key, ""),
        key=key,
        who=who(said.user),
        user=said.user,
        first_name=said.first_name,
        chat=said.place.chat or None,
        topic=said.place.topic,
        reply_to=said.reply_to,
        age=clock.now().at - said.sent_at if said.sent_at else 0,
    )


def who(user: int) -> str:
    return f"telegram {user}" if user else "the hub's terminal"


def _refuse_what_needs_a_button(words: Sequence[str]) -> None:
    """A button's words are our own, so its command does not check them. A hub's are not."""
    if (command := dispatch.find(words[0]) if words else None) is None:
        remedy = "Upgrade runvigil on this machine."
        raise Refusal("This machine does not know that command", remedy, " ".join(words[:1]))
    if not (command.can_be_typed or command.plain_button or (command.verb and words[1:])):
        raise Refusal("That is not open to the hub", "Press its button.", words[0])


async def leave(tx: Writer, effect: Effect) -> None:
    if effect.entry:
        await audit.record(tx, effect.entry)
    for notice in effect.notices:
        await outbox.post(tx, await _for_the_latest_attempt(tx, notice))
    if effect.unspent:
        await button_tokens.restore(tx, *effect.unspent)


async def _for_the_latest_attempt(tx: Writer, notice: StoredNotice) -> StoredNotice:
    """A retry takes over its run's cards, but it may have come before this one."""
    if notice.kind != Card.kind or not (run := await runs.by_number(tx, notice.run or 0)):
        return notice
    latest = (await runs.latest_attempt(tx, run)).number
    return replace(notice, subject=outbox.subject_of(latest), run=latest)


def _encodable(text: str) -> str:
    """JSON can carry half of a surrogate pair, and no packet to a machine can."""
    return text.encode(errors="replace").decode()


async def _is_known(app: App, said: Incoming) -> bool:
    """A machine names the pressed message by its number, which a restore may give out again."""
    return not (said.passed_on and await _predates_a_restore(app.store.read, said.shown_at))


async def _refused(
    app: App, said: Incoming, request: Request, refusal: Refusal, token: ButtonToken | None
) -> Effect:
    entry = entry_of(said, " ".join(request.words), f"refused: {refusal.cause}")
    notices = await _notices(app, said, request, result := Refused(refusal))
    return Effect(entry, notices, (request.key, token) if token else None, result)


def entry_of(said: Incoming, asked: str, outcome: str) -> audit.AuditEntry:
    place = f"chat {said.place.chat}"
    if said.passed_on:
        place = f"{place}, through the hub" if said.place.chat else "the hub"
    return audit.AuditEntry(clock.now().at, who(said.user), place, mask(asked), outcome)


def _in_place(said: Incoming, notice: StoredNotice) -> StoredNotice:
    """As an edit of the message whose button was pressed."""
    return replace(notice, sent_chat=said.place.chat, message_id=said.message_id)


async def _notices(
    app: App, said: Incoming, request: Request, result: Result
) -> list[StoredNotice]:
    if request.chat is None:  # A hub's terminal is given the result itself.
        return []
    return [
        _addressed(await replies.notice_of(app, result, request), said, request.key, result.run)
    ]


def _addressed(
    notice: Notice, said: Incoming, episode: str, run: Run | None = None
) -> StoredNotice:
    return notice.addressed(
        outbox.subject_of(run.number) if run else replies.SUBJECT,
        clock.now().at,
        episode,
        run=run.number if run else None,
        chat=said.place.chat,
        topic=said.place.topic,
        reply_to=said.reply_to,
    )


async def _refuse_a_repeat(db: Reader, words: Sequence[str], sent_at: float | None) -> None:
    """Telegram sends an update again if the lost database took it and never confirmed it."""
    if not dispatch.only_looks(words) and await _predates_a_restore(db, sent_at):
        cause = "That was sent before the database was restored, and may have been done"
        raise Refusal(cause, "Nothing was done now. Send it again if you still want it.")


async def _refuse_a_reused_number(db: Reader, words: Sequence[str], shown_at: float | None) -> None:
    """A new machine cannot know which ids the old one has given out since the copy."""
    command = dispatch.find(words[0])
    number = as_number(words[1]) if words[1:] and command and command.numbers_are_runs else None
    if number and _is_before(shown_at, restored_at := await _restored_at(db)):
        run = await runs.by_number(db, number)
        first = run and (await runs.by_number(db, run.first_attempt or 0) or run)
        if first and (await runs.root_of(db, first)).triggered_at > restored_at:
            cause = "That button is from before a restore, and its number is another run's now"
            raise Refusal(cause, "Send the command again.")


async def _predates_a_restore(db: Reader, shown_at: float | None) -> bool:
    return _is_before(shown_at, await _restored_at(db))


async def _restored_at(db: Reader) -> float:
    return await lineage.restored_at(db, clock.now().at)


def _is_before(date: float | None, restored_at: float) -> bool:
    """Telegram's dates are whole seconds, and 0 for a message that it no longer has."""
    return date is not None and 0 < date < int(restored_at)
