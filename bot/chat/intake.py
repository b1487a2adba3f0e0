"""Takes in one update: is its sender heard, what do they ask, and the commit that follows."""

import logging
from contextlib import suppress
from dataclasses import replace
from typing import Any

import telegram

from actions.base import clock
from bot.app import App
from bot.chat.answering import Effect, Incoming, answer, entry_of, leave
from bot.delivery.api import Api
from bot.delivery.audience import Audience
from bot.delivery.channel import Place
from store import audit
from store.errors import StoreError

log = logging.getLogger(__name__)


class Intake:
    def __init__(self, app: App, api: Api, audience: Audience) -> None:
        self._app = app
        self._api = api
        self._audience = audience

    async def take(self, raw: dict[str, Any], username: str) -> None:
        """Once this returns, the update may be confirmed to Telegram."""
        store, bot, update_id = self._app.store, self._api.bot_id, int(raw["update_id"])
        if await audit.is_handled(store.read, bot, update_id):
            return
        try:
            outcome = await self._consider(telegram.Update.de_json(raw), username)
        except StoreError:
            raise
        except Exception:
            log.exception("Update %s cannot be read and is passed over", update_id)
            outcome = Effect()
        async with store.write() as tx:
            await audit.mark_handled(tx, bot, update_id, clock.now().at)
            await leave(tx, outcome)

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
            return Effect(replace(entry_of(said, "", f"not heard: {why}"), heard=False))
        if said.press:
            self._app.in_background(self._api.acknowledge(said.press))
        key = f"{self._api.bot_id}-{int(update.update_id)}-{int(said.message_id)}"
        return await answer(self._app, said, key, username)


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
        said = replace(said, shown_at=press.message.date.timestamp())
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
