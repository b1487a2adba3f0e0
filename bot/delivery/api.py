"""The Bot API, through python-telegram-bot, with its errors sorted by what to do next."""

import io
import logging
import re
import warnings
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import timedelta
from typing import Any

import httpx
import telegram
from telegram import error as errors
from telegram.request import BaseRequest, HTTPXRequest
from telegram.warnings import PTBDeprecationWarning, PTBUserWarning

from actions.base.masking import mask
from bot.delivery import proxies
from bot.delivery.channel import ChannelError, Keys, Place
from bot.settings.tables import Telegram
from bot.texts import files
from bot.texts.message import Document, Message, clip

READ_TIMEOUT = 15.0
"""Long enough that a slow answer is not taken for a lost one, which would cause a repeat."""
UPLOAD_TIMEOUT = 60.0
"""For each piece of a file, and for the answer after the last."""
POLL_GRACE = 10.0
"""A poll that is still unanswered this long after its wait has hung."""
LARGEST_PHOTO = 10_000_000

_SURELY_UNSENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_CHAT_FAULTS = (
    "chat not found",
    "thread not found",
    "topic_",
    "not enough rights",
    "administrator rights",
    "no write access",
    "chat_write_forbidden",
    "chat_send_plain_forbidden",
    "peer_id",
)
_NO_MEDIA = re.compile(
    r"not enough rights to send (?!text|messages)|chat_send_(?!plain)\w+_forbidden", re.IGNORECASE
)
"""The Bot API server's own words, and those that it passes on from Telegram's."""

warnings.filterwarnings("ignore", "Please use 'Bot.getUpdates'", PTBUserWarning)
warnings.filterwarnings("ignore", ".*retry_after", PTBDeprecationWarning)
# It would log a proxy's whole page and a traceback at every try. We log the cause ourselves.
logging.getLogger("telegram.request").setLevel(logging.CRITICAL)


class ApiError(ChannelError):
    """A call failed. The text says why, and holds no token."""


class Unreachable(ApiError):
    """Nothing was sent. Try again."""


class TokenRefused(Unreachable):
    """Trying again helps only once the owner has changed it."""


class Unsure(ApiError):
    """It may have arrived. Try again, and say so."""

    may_have_arrived = True


class Rejected(ApiError):
    """Telegram will not take this message. Others may pass."""


class MediaForbidden(Rejected):
    """The chat forbids this kind of file, and may well take text."""


class ChatClosed(ApiError):
    """The chat is the owner's to fix. Try another."""


class Contested(ApiError):
    """A webhook or another program takes this bot's updates."""


class RetryAfter(ApiError):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"Telegram asks to wait {seconds:g} s")
        self.seconds = seconds


class Moved(ApiError):
    def __init__(self, chat: int) -> None:
        super().__init__("the group has become a supergroup")
        self.chat = chat


class Api:
    def __init__(self, settings: Telegram, transport: BaseRequest) -> None:
        self._transport = transport
        self.configure(settings)

    def configure(self, settings: Telegram) -> None:
        self._token = settings.token.get_secret_value() if settings.token else ""
        self.bot_id = int(self._token.partition(":")[0])
        self.bot = telegram.Bot(
            self._token,
            base_url=f"{settings.api_url}/bot",
            request=self._transport,
            get_updates_request=self._transport,
        )

    async def username(self) -> str:
        with self.sorted_errors():
            return (await self.bot.get_me()).username or ""

    async def username_if_accepted(self) -> str | None:
        """Tells a token that Telegram turns down from a Telegram that is out of reach."""
        with suppress(TokenRefused):
            return await self.username()
        return None

    async def is_in_privacy_mode(self, group: int) -> bool:
        """Privacy mode does not hold for an administrator, which every bot in a channel is."""
        with self.sorted_errors():
            if (await self.bot.get_me()).can_read_all_group_messages is not False:
                return False
        with suppress(ApiError), self.sorted_errors():
            return (await self.bot.get_chat_member(group, self.bot_id)).status != "administrator"
        return True

    async def has_webhook(self) -> bool:
        with self.sorted_errors():
            return bool((await self.bot.get_webhook_info()).url)

    async def knock(self, at: Place) -> None:
        """Fail as a message would, without leaving one. `getChat` passes for a blocked bot."""
        with self.sorted_errors():
            await self.bot.send_chat_action(at.chat, "typing", message_thread_id=at.topic)

    async def peek(self, wait: int) -> int:
        """Count the waiting updates. It confirms none, but it does end another program's poll."""
        return len(await self._poll({"timeout": wait}))

    async def set_menu(self, commands: Mapping[str, str]) -> None:
        with self.sorted_errors():
            await self.bot.set_my_commands(list(commands.items()))

    async def updates(self, offset: int | None, wait: int) -> list[dict[str, Any]]:
        """Raw, since one update that the library cannot parse would fail its whole batch."""
        kinds = ["message", "callback_query"]
        return await self._poll({"offset": offset, "timeout": wait, "allowed_updates": kinds})

    async def _poll(self, asked: dict[str, Any]) -> list[dict[str, Any]]:
        timeout = asked["timeout"] + POLL_GRACE
        with self.sorted_errors():
            return list(await self.bot.do_api_request("getUpdates", asked, read_timeout=timeout))

    async def acknowledge(self, press: str) -> None:
        """Stop the button's spinner. It is a courtesy, and a press may be too old for it."""
        with suppress(ApiError), self.sorted_errors():
            await self.bot.answer_callback_query(press)

    async def send(
        self, to: Place, said: Message, keys: Keys = (), reply_to: int | None = None
    ) -> int:
        """A refused photo goes as a document. If the chat forbids that, the caption says so."""
        reply = reply_to and telegram.ReplyParameters(reply_to, allow_sending_without_reply=True)
        options: dict[str, Any] = {
            "message_thread_id": to.topic,
            "disable_notification": said.silent,
            "reply_parameters": reply or None,
        }
        if document := said.document:
            upload = options | _caption(said, keys) | {"read_timeout": UPLOAD_TIMEOUT}
            forbidden = []
            for kind in _kinds_to_try(document):
                try:
                    return await self._upload(to.chat, kind, document, upload)
                except MediaForbidden:
                    forbidden.append(kind)
                except Rejected:  # A photo may be too long or too fine, or no picture at all.
                    if kind == "document":
                        raise
            said = files.forbidden(said, forbidden).fitted()
        with self.sorted_errors():
            return (await self.bot.send_message(to.chat, **options, **_body(said, keys))).message_id

    async def _upload(self, chat: int, kind: str, file: Document, options: dict[str, Any]) -> int:
        with self.sorted_errors():
            if kind == "photo":
                return (await self.bot.send_photo(chat, _file(file), **options)).message_id
            # With the detection, Telegram may convert a GIF, an MP4 or a WebP.
            options = options | {"disable_content_type_detection": True}
            return (await self.bot.send_document(chat, _file(file), **options)).message_id

    async def edit(self, chat: int, message_id: int, said: Message, keys: Keys) -> None:
        try:
            with self.sorted_errors():
                body = _body(said, keys)
                await self.bot.edit_message_text(chat_id=chat, message_id=message_id, **body)
        except Rejected as error:
            if "not modified" not in str(error):
                raise

    async def remove_buttons(self, chat: int, message_id: int) -> None:
        """Telegram refuses if the buttons, or their message, have gone already."""
        with suppress(Rejected), self.sorted_errors():
            await self.bot.edit_message_reply_markup(chat, message_id)

    @contextmanager
    def sorted_errors(self) -> Iterator[None]:
        try:
            yield
        except errors.TelegramError as error:
            why = clip(mask(error.message.replace(self._token, "<token>")), 200)
            raise _sort(error, why) from None


@asynccontextmanager
async def open_api(settings: Telegram, transport: BaseRequest | None = None) -> AsyncIterator[Api]:
    """Makes no call, so it works with Telegram out of reach."""
    transport = transport or HTTPXRequest(
        read_timeout=READ_TIMEOUT,
        media_write_timeout=UPLOAD_TIMEOUT,
        httpx_kwargs={"transport": proxies.Transport()},
    )
    async with transport:
        yield Api(settings, transport)


def _sort(error: errors.TelegramError, why: str) -> ApiError:
    match error:
        case errors.RetryAfter(retry_after=pause):
            return RetryAfter(pause.total_seconds() if isinstance(pause, timedelta) else pause)
        case errors.ChatMigrated():
            return Moved(error.new_chat_id)
        case errors.TelegramError(__cause__=errors.InvalidToken() as refusal):  # From a raw poll.
            return _sort(refusal, why)
        case errors.InvalidToken() if error.__cause__:  # The answer was not JSON.
            return Unreachable("what answers is not Telegram: check api_url and the proxy")
        case errors.InvalidToken():
            return TokenRefused(
                "Telegram does not accept the token: check it with BotFather, and api_url"
            )
        case errors.Conflict() if "webhook" in why.lower():
            return Contested("a webhook is set for this bot: delete it, or use another bot")
        case errors.Conflict():
            return Contested("another program polls with this token: stop it, or use another bot")
        case errors.Forbidden() | errors.BadRequest() if _NO_MEDIA.search(why):
            return MediaForbidden(why)
        case errors.Forbidden():
            return ChatClosed(why)
        case errors.BadRequest():
            is_about_the_chat = any(fault in why.lower() for fault in _CHAT_FAULTS)
            return ChatClosed(why) if is_about_the_chat else Rejected(why)
        case errors.TelegramError(__cause__=httpx.ProxyError() as cause):
            return Unreachable(f"Telegram cannot be reached {cause}")
        case _ if "CERTIFICATE_VERIFY_FAILED" in why:
            return Unreachable("the server's certificate is not trusted: check SSL_CERT_FILE")
        case _ if isinstance(error.__cause__, _SURELY_UNSENT):
            return Unreachable("Telegram cannot be reached")
    return Unsure(why)


def _kinds_to_try(document: Document) -> list[str]:
    fits = document.is_photo and len(document.content) <= LARGEST_PHOTO
    return ["photo", "document"] if fits else ["document"]


def _file(document: Document) -> telegram.InputFile:
    """As a stream, which is written in pieces: the timeout then spares a line that is only slow."""
    return telegram.InputFile(io.BytesIO(document.content), document.name, read_file_handle=False)


def _keyboard(keys: Keys) -> telegram.InlineKeyboardMarkup | None:
    buttons = [
        telegram.InlineKeyboardButton(clip(label, 40), callback_data=data) for label, data in keys
    ]
    across = 3 if all(len(label) <= 13 for label, _ in keys) else 2
    rows = [buttons[start : start + across] for start in range(0, len(buttons), across)]
    return telegram.InlineKeyboardMarkup(rows) if rows else None


def _body(said: Message, keys: Keys) -> dict[str, Any]:
    return {
        "text": said.text,
        "entities": _entities(said),
        "link_preview_options": telegram.LinkPreviewOptions(is_disabled=True),
        "reply_markup": _keyboard(keys),
    }


def _caption(said: Message, keys: Keys) -> dict[str, Any]:
    return {
        "caption": said.text,
        "caption_entities": _entities(said),
        "reply_markup": _keyboard(keys),
    }


def _entities(said: Message) -> list[telegram.MessageEntity]:
    return [telegram.MessageEntity(*style) for style in said.styles()]
