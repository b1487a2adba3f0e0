"""Takes in one update: is its sender heard, what do they ask, and the commit that follows."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import telegram

from actions.base import clock
from actions.base.masking import mask
from actions.base.refusal import Refusal
from bot.app import App
from bot.chat import buttons, commands, parsing
from bot.chat.registry import is_an_operator
from bot.chat.replies import REPLY, Ask, Refused, Reply
from bot.notify.api import Api, Place
from bot.notify.audience import Audience
from bot.notify.keyboard import ButtonsGone
from store import audit, button_tokens, outbox, updates
from store.button_tokens import ButtonToken
from store.errors import StoreError
from store.outbox import StoredNotice

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Effect:
    """All that one update leaves behind, committed together with the fact that it was handled."""

    entry: audit.AuditEntry | None = None
    notices: Sequence[StoredNotice] = ()
    unspent: tuple[str, ButtonToken] | None = None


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


class Intake:
    def __init__(self, app: App, api: Api, audience: Audience) -> None:
        self._app = app
        self._api = api
        self._audience = audience

    async def take(self, raw: dict[str, Any], username: str) -> None:
        """Once this returns, the update may be confirmed to Telegram."""
        store, bot, update_id = self._app.store, self._api.bot_id, int(raw["update_id"])
        if await updates.is_handled(store.read, bot, update_id):
            return
        try:
            outcome = await self._consider(telegram.Update.de_json(raw), username)
        except StoreError:
            raise
        except Exception:
            log.exception("Update %s cannot be read and is passed over", update_id)
            outcome = Effect()
        async with store.write() as tx:
            await updates.mark_handled(tx, bot, update_id, clock.now().at)
            if outcome.entry:
                await audit.record(tx, outcome.entry)
            for notice in outcome.notices:
                await outbox.post(tx, notice)
            if outcome.unspent:
                await button_tokens.restore(tx, *outcome.unspent)

    def heard_at(self, raw: dict[str, Any]) -> Place | None:
        """Where someone who is heard has given a command in this update. It needs no store."""
        with suppress(Exception):  # One that cannot be read is passed over in its turn.
            said = _said_in(telegram.Update.de_json(raw))
            if said and not (self._audience.why_unheard(said.user, said.place.chat) or said.flaw):
                is_for_us = said.press or said.place.chat > 0 or said.text.startswith("/")
                return said.place if is_for_us else None
        return None

    async def _consider(self, update: telegram.Update, username: str) -> Effect:
        if message := update.message:
            if message.migrate_to_chat_id:
                await self._audience.follow(message.chat.id, message.migrate_to_chat_id)
            if message.migrate_from_chat_id:
                await self._audience.follow(message.migrate_from_chat_id, message.chat.id)
        if (said := _said_in(update)) is None:
            return Effect()
        if why := self._audience.why_unheard(said.user, said.place.chat) or said.flaw:
            return Effect(replace(_entry(said, "", f"not heard: {why}"), heard=False))
        if said.press:
            self._app.in_background(self._api.acknowledge(said.press))
        key = f"{self._api.bot_id}-{int(update.update_id)}-{int(said.message_id)}"
        return await self._answer(said, key, username)

    async def _answer(self, said: Incoming, key: str, username: str) -> Effect:
        now = clock.now().at
        age, token = now - (said.sent_at or now), None
        ask = Ask([], key, said.user, said.place, age, first_name=said.first_name)
        is_trusted = is_an_operator(self._app, ask)
        try:
            if said.press:
                press = await buttons.resolve(
                    self._app.store, said.text, key, now, may_spend=is_trusted
                )
                token = press.spent
                ask = replace(ask, words=press.words, approves=token.approves if token else None)
                if press.skip is not None:
                    ask = replace(ask, skip=press.skip, turns_a_page=True)
            elif words := parsing.words_of(
                said.text, commands.TYPED, username, said.place.chat > 0
            ):
                ask = replace(ask, words=words)
            else:
                return Effect()
            reply = await commands.obey(self._app, ask)
        except Refusal as refusal:
            return _refused(said, ask, refusal, token)
        except StoreError:
            raise
        except Exception as error:
            log.exception("A command failed")
            why = error.strerror if isinstance(error, OSError) else type(error).__name__
            failure = Refusal(f"That went wrong on my side ({why})", "See the service's log.")
            return _refused(said, ask, failure, token)
        outcome = reply.notice.kind + (f" {reply.run.run_id}" if reply.run else "")
        notices = [_notice(said, key, reply)]
        # With forged data, a viewer could otherwise write a page over an alert.
        if ask.turns_a_page and (is_trusted or said.is_offered):
            notices = [_in_place(said, notices[0])]
        if token and token.answers and not reply.leaves_buttons:
            notices.append(_in_place(said, _notice(said, key, Reply(ButtonsGone()))))
        return Effect(_entry(said, " ".join(ask.words), outcome), notices)


def _said_in(update: telegram.Update) -> Incoming | None:
    if (press := update.callback_query) and press.message:
        place, number = _place(press.message), press.message.message_id
        keyboard = getattr(press.message, "reply_markup", None)
        offered = (
            [key.callback_data for row in keyboard.inline_keyboard for key in row]
            if keyboard
            else []
        )
        said = Incoming(press.from_user.id, place, number, press.data or "", press.id)
        return replace(
            said, first_name=press.from_user.first_name, is_offered=press.data in offered
        )
    message = update.message or update.edited_message
    if message is None or message.from_user is None or message.text is None:
        return None
    flaws = {
        "sent for a chat": message.sender_chat,
        "edited": update.edited_message,
        "forwarded": message.forward_origin,
        "sent through a bot": message.via_bot or message.from_user.is_bot,
    }
    return Incoming(
        message.from_user.id,
        _place(message),
        message.message_id,
        message.text,
        first_name=message.from_user.first_name,
        sent_at=message.date.timestamp(),
        flaw=next((flaw for flaw, present in flaws.items() if present), None),
    )


def _place(message: telegram.MaybeInaccessibleMessage) -> Place:
    in_topic = isinstance(message, telegram.Message) and message.is_topic_message
    return Place(message.chat.id, getattr(message, "message_thread_id", None) if in_topic else None)


def _refused(said: Incoming, ask: Ask, refusal: Refusal, token: ButtonToken | None) -> Effect:
    value = refusal.value and mask(refusal.value)
    reply = Reply(Refused(refusal.cause, refusal.remedy, value))
    entry = _entry(said, " ".join(ask.words), f"refused: {refusal.cause}")
    return Effect(entry, [_notice(said, ask.key, reply)], (ask.key, token) if token else None)


def _entry(said: Incoming, asked: str, outcome: str) -> audit.AuditEntry:
    who, place = f"telegram {said.user}", f"chat {said.place.chat}"
    return audit.AuditEntry(clock.now().at, who, place, mask(asked), outcome)


def _in_place(said: Incoming, notice: StoredNotice) -> StoredNotice:
    """As an edit of the message whose button was pressed."""
    return replace(notice, sent_chat=said.place.chat, message_id=said.message_id)


def _notice(said: Incoming, key: str, reply: Reply) -> StoredNotice:
    return reply.notice.addressed(
        outbox.subject_of(reply.run.number) if reply.run else REPLY,
        clock.now().at,
        episode=key,
        run=reply.run.number if reply.run else None,
        chat=said.place.chat,
        topic=said.place.topic,
        reply_to=said.message_id if said.place.chat < 0 else None,
    )
