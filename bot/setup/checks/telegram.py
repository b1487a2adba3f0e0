"""The token, who else takes the bot's updates, and whether alerts have somewhere to go."""

from collections.abc import AsyncIterator

from actions.base import certificates
from actions.catalogue.checks import Diagnosis
from bot.notify.api import ChatClosed, Contested, Moved, Rejected, open_api
from bot.notify.audience import Audience
from bot.notify.place import Place
from bot.setup.checks.context import CheckContext
from bot.texts import doctor as texts

LISTEN_FOR_A_RIVAL = 3
"""Seconds. A rival shows itself by taking the poll back, as bot libraries soon do."""


async def token(context: CheckContext) -> AsyncIterator[Diagnosis]:
    if not context.settings.telegram.token or context.settings.is_a_machine:
        return
    if file := certificates.missing_file():
        yield texts.no_certificate_file(file)
    api = await context.resources.enter_async_context(open_api(context.settings.telegram))
    if (username := await api.username_if_accepted()) is None:
        yield texts.TOKEN_REFUSED
    else:
        context.api = api
        yield texts.token_accepted(username)


async def updates(context: CheckContext) -> AsyncIterator[Diagnosis]:
    if not (api := context.api):
        return
    if await api.has_webhook():
        yield texts.WEBHOOK
    elif context.is_served:
        yield texts.NO_WEBHOOK  # The service meets any rival itself, and the next checks tell.
    else:
        try:
            yield texts.no_rival(LISTEN_FOR_A_RIVAL, waiting=await api.peek(LISTEN_FOR_A_RIVAL))
        except Contested:
            yield texts.RIVAL


async def alert_chat(context: CheckContext) -> AsyncIterator[Diagnosis]:
    telegram = context.settings.telegram
    if not context.api or not telegram.operators:
        return
    place = Place(telegram.chat or telegram.operators[0], telegram.topic)
    if context.app:  # The service may have followed the group to a new id.
        audience = Audience(context.app)
        await audience.load()
        place = audience.alert_place
    try:
        await context.api.knock(place)
    except Moved as move:
        yield texts.chat_moved(place.chat, move.chat)
    except (ChatClosed, Rejected) as error:
        yield texts.chat_closed(place.chat, str(error))
    else:
        yield texts.chat_open(place.chat)
        if place.chat < 0 and await context.api.is_in_privacy_mode(place.chat):
            yield texts.privacy_mode(await context.api.username())
