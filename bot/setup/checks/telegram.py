"""The token, who else takes the bot's updates, and whether alerts have somewhere to go."""

from collections.abc import AsyncIterator

from actions.base import network
from bot.delivery.api import ChatClosed, Contested, Moved, Rejected, open_api
from bot.delivery.audience import Audience
from bot.delivery.channel import Place
from bot.setup.checks.context import CheckContext
from bot.setup.diagnosis import Diagnosis
from bot.texts.message import counted

LISTEN_FOR_A_RIVAL = 3
"""Seconds. Another program with this token takes the poll back, as bot libraries soon do."""


async def token(context: CheckContext) -> AsyncIterator[Diagnosis]:
    if not context.settings.telegram.token or context.settings.front:
        return
    if file := network.missing_certificate_file():
        text = f"SSL_CERT_FILE is passed over, since there is no {file}"
        yield Diagnosis("warning", text, "Name a PEM file, or unset it.")
    api = await context.resources.enter_async_context(open_api(context.settings.telegram))
    if (username := await api.username_if_accepted()) is None:
        remedy = "Send /token to BotFather, and put the answer in the .env beside the settings."
        yield Diagnosis("error", "Telegram does not accept the token", remedy)
    else:
        context.api = api
        yield Diagnosis("ok", f"Telegram knows it as @{username}")


async def updates(context: CheckContext) -> AsyncIterator[Diagnosis]:
    if not (api := context.api):
        return
    if await api.has_webhook():
        remedy = (
            "Give runvigil a bot of its own, or remove the webhook (deleteWebhook in the Bot API)."
        )
        yield Diagnosis("error", "A webhook is set, so commands go to another program", remedy)
    elif context.is_served:
        # The service meets any rival itself, and the next checks tell.
        yield Diagnosis("ok", "No webhook is set, and polling was left to the service")
    else:
        try:
            yield _no_other_poller(LISTEN_FOR_A_RIVAL, waiting=await api.peek(LISTEN_FOR_A_RIVAL))
        except Contested:
            text = "Another program polls with this token, and would take some of your commands"
            yield Diagnosis("error", text, "Stop it, or give runvigil a bot of its own.")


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
        text = f"Group {place.chat} has become a supergroup, to which alerts will follow it"
        yield Diagnosis("warning", text, f"Set telegram.chat = {move.chat}.")
    except (ChatClosed, Rejected) as error:
        remedy = "Open the bot in Telegram and press Start, or unblock it."
        if place.chat < 0:
            remedy = "Add the bot there, let it post, and check telegram.chat and telegram.topic."
        yield Diagnosis("error", f"The bot cannot write to chat {place.chat}: {error}", remedy)
    else:
        yield Diagnosis("ok", f"The bot may write to chat {place.chat}")
        if place.chat < 0 and await context.api.is_in_privacy_mode(place.chat):
            yield _privacy_mode(await context.api.username())


def _no_other_poller(seconds: int, waiting: int) -> Diagnosis:
    if waiting:
        return Diagnosis("ok", f"No webhook is set; {counted(waiting, 'update')} not yet taken")
    return Diagnosis("ok", f"No webhook is set, and no other program polled in {seconds} s")


def _privacy_mode(bot: str) -> Diagnosis:
    text = "In the group, privacy mode keeps bare words from the bot, and often a plain /status"
    remedy = (
        f"Write /status@{bot} there. Or send /setprivacy to BotFather, choose Disable, "
        "then remove the bot from the group and add it again."
    )
    return Diagnosis("warning", text, remedy)
