"""Answers the bot's calls in this process, as Telegram would. Nothing touches the network."""

import asyncio
import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

from telegram.request import BaseRequest, RequestData

_PERSON = {"id": 1, "is_bot": False, "first_name": "You"}
_BOT = {"id": 2, "is_bot": True, "first_name": "runvigil", "username": "demo_bot"}
_A_FILE = "(Telegram would show a picture or a file here.)"


@dataclass(frozen=True, slots=True)
class Shown:
    message_id: int
    text: str
    buttons: list[tuple[str, str]]
    is_edit: bool


class LocalTelegram(BaseRequest):
    read_timeout = None

    def __init__(self, show: Callable[[Shown], None]) -> None:
        self._show = show
        self._ids = count(1)
        self._arrived = asyncio.Event()
        self.unconfirmed: list[dict[str, Any]] = []

    def say(self, text: str) -> None:
        self._queue(message=_message(next(self._ids), text=text, **{"from": _PERSON}))

    def press(self, message_id: int, data: str) -> None:
        press = {"id": str(next(self._ids)), "chat_instance": "demo", "from": _PERSON}
        self._queue(callback_query=press | {"data": data, "message": _message(message_id)})

    async def initialize(self) -> None:
        """There is no connection to open."""

    async def shutdown(self) -> None:
        """Nor one to close."""

    async def do_request(
        self, url: str, method: str, request_data: RequestData | None = None, *_: Any, **__: Any
    ) -> tuple[int, bytes]:
        asked: dict[str, Any] = request_data.parameters if request_data else {}
        result: object = True
        match url.rpartition("/")[2]:
            case "getMe":
                result = _BOT
            case "getUpdates":
                result = await self._updates(asked.get("offset") or 0, asked["timeout"])
            case "sendMessage" | "editMessageText":
                result = self._display(asked)
            case "sendPhoto" | "sendDocument":
                result = self._display(asked | {"text": f"{asked.get('caption', '')}\n{_A_FILE}"})
        return 200, json.dumps({"ok": True, "result": result}).encode()

    def _queue(self, **update: object) -> None:
        self.unconfirmed.append({"update_id": next(self._ids), **update})
        self._arrived.set()

    async def _updates(self, offset: int, wait: float) -> list[dict[str, Any]]:
        self.unconfirmed = [update for update in self.unconfirmed if update["update_id"] >= offset]
        if not self.unconfirmed:
            self._arrived.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._arrived.wait(), wait)
        return self.unconfirmed

    def _display(self, asked: dict[str, Any]) -> dict[str, Any]:
        message_id = asked.get("message_id") or next(self._ids)
        rows = asked.get("reply_markup", {}).get("inline_keyboard", [])
        buttons = [(button["text"], button["callback_data"]) for row in rows for button in row]
        self._show(Shown(message_id, asked["text"], buttons, is_edit="message_id" in asked))
        return _message(message_id, text=asked["text"])


def _message(message_id: int, **content: object) -> dict[str, Any]:
    chat = {"id": _PERSON["id"], "type": "private"}
    return {"message_id": message_id, "date": int(time.time()), "chat": chat, **content}
