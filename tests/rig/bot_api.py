"""A strict Telegram Bot API server on loopback, for tests to drive, observe and break."""

import math
import re
import socket
import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.rig.bot_api_http import TICK, Listener, is_connected, json_response, response
from tests.rig.bot_api_rules import (
    Allowance,
    Refuse,
    Violation,
    buttons_of,
    check_request,
    covered_text,
    photo_size,
    utf16_length,
)
from tests.rig.bot_api_taps import COMMAND

TOKEN = "1234567890:AAMadeUpForTests_0123456789-abcdefg"
OPERATOR = 111
STRANGER = 999
GROUP = -100200

LONGEST_POLL = 50
GIFT_TYPES = (
    "unlimited_gifts",
    "limited_gifts",
    "unique_gifts",
    "premium_subscription",
    "gifts_from_channels",
)
ADMIN_RIGHTS = (
    "is_anonymous",
    "can_be_edited",
    "can_change_info",
    "can_delete_messages",
    "can_invite_users",
    *(f"can_manage_{what}" for what in ("chat", "video_chats")),
    *(f"can_{what}_members" for what in ("restrict", "promote")),
    *(f"can_{what}_stories" for what in ("post", "edit", "delete")),
)


@dataclass(frozen=True)
class ErrorPage:
    """A proxy answers with HTML; the call does not arrive."""

    status: int


@dataclass(frozen=True)
class Drop:
    """The connection closes without an answer."""

    arrives: bool


@dataclass(frozen=True)
class Hang:
    """Silence until `fix()`; then a call that arrived is answered and any other is dropped."""

    arrives: bool


class Call(NamedTuple):
    method: str
    params: dict
    at: float


@dataclass
class Sent:
    """A message from the bot. A document's or a photo's text is its caption."""

    id: int
    chat: int
    topic: int | None
    versions: list[str]
    entities: list[dict]
    buttons: list[dict]
    silent: bool
    reply_to: int | None
    document: bytes | None
    photo: bytes | None = None
    at: float = field(default_factory=time.monotonic)

    @property
    def text(self):
        return self.versions[-1]

    def code(self):
        monospaced = (entity for entity in self.entities if entity["type"] in ("code", "pre"))
        return [covered_text(self.text, entity) for entity in monospaced]


@dataclass
class Poll:
    client: socket.socket
    deadline: float
    is_recalled: bool = False


class BotApi:
    def __init__(self, token=TOKEN, username="vigil_bot"):
        self.token = token
        self.username = username
        self.webhook = ""
        self.privacy_mode = False
        self.admin_in = set()
        self.flood_control = True
        self.closed_chats = {}
        self.forbidden = {}  # By chat: any of "photo", "document" and "text".
        self.next_update_id = 1000

        self.messages = []
        self.calls = []
        self.answers = []
        self.menu = []
        self.violations = []
        self.floods = 0

        self._changed = threading.Condition()  # Guards all state, public and private.
        self._updates = {}
        self._queue = []
        self._handed_out = set()
        self._allowed_updates = []
        self._poll = None
        self._last_message_id = Counter()
        self._known_messages = set()
        self._known_presses = set()
        self._allowances = {}
        self._faults = defaultdict(list)
        self._fixed = threading.Event()
        self._listener = Listener(self._answer, port=0)
        self.url = f"http://127.0.0.1:{self._listener.port}"

    def __enter__(self):
        self.come_up()
        return self

    def __exit__(self, *exception):
        self._listener.stop()
        self.fix()

    # What people do in Telegram

    def say(
        self, text, *, user=OPERATOR, chat=None, topic=None, age=0, kind="message", **message_fields
    ):
        """Queue a message (with no text if `text` is None) and return its update id."""
        chat = chat or user
        with self._changed:
            message = message_json(self._new_message_id(chat), chat, topic, user_json(user), age)
            if text is not None:
                message |= text_json(text, command_entities(text))
            if kind.startswith("edited_"):
                message["edit_date"] = int(time.time())
            return self._happen(kind, message | message_fields)

    def press(self, message, label, *, user=OPERATOR):
        with self._changed:
            buttons = [button for button in message.buttons if label in button["text"]]
            assert buttons, f"no button {label!r} among {message.buttons}"
            return self._press(buttons[0]["callback_data"], user, self._sent_json(message))

    def press_data(self, data, *, user=OPERATOR, chat=None):
        """Press a button that the bot may never have sent, as a forging client can."""
        chat = chat or user
        with self._changed:
            message = message_json(self._new_message_id(chat), chat, None, self._bot_json())
            return self._press(data, user, message)

    def push(self, update):
        """Queue a raw update, whatever `allowed_updates` says. It gets an id if it has none."""
        with self._changed:
            update = {"update_id": self.next_update_id} | update
            self.next_update_id = update["update_id"] + 1
            self._updates[update["update_id"]] = update
            self._queue.append(update)
            self._remember_ids(update)
            self._changed.notify_all()
            return update["update_id"]

    def redeliver(self, update_id):
        with self._changed:
            assert self._updates[update_id] not in self._queue, f"{update_id} is not confirmed"
            self._queue.insert(0, self._updates[update_id])
            self._changed.notify_all()

    def migrate(self, old, new):
        upgraded = "Bad Request: group chat was upgraded to a supergroup chat"
        with self._changed:
            self.closed_chats[old] = Refuse(400, upgraded, migrate_to_chat_id=new)
            farewell = message_json(self._new_message_id(old), old, None, user_json(OPERATOR))
            farewell["chat"]["type"] = "group"
            self._happen("message", farewell | {"migrate_to_chat_id": new})
            self.say(None, chat=new, migrate_from_chat_id=old)

    def _press(self, data, user, message):
        query = {
            "id": f"press-{len(self._known_presses)}",
            "from": user_json(user),
            "chat_instance": str(message["chat"]["id"]),
            "message": message,
            "data": data,
        }
        return self._happen("callback_query", query)

    def _happen(self, kind, content):
        if not self._allowed_updates or kind in self._allowed_updates:
            return self.push({kind: content})
        self.next_update_id += 1
        return self.next_update_id - 1

    def _remember_ids(self, update):
        match update:
            case {"message": {"chat": {"id": int(chat)}, "message_id": int(message_id)}}:
                self._known_messages.add((chat, message_id))
            case {"callback_query": {"id": str(query_id)}}:
                self._known_presses.add(query_id)

    def _new_message_id(self, chat):
        self._last_message_id[chat] += 1
        self._known_messages.add((chat, self._last_message_id[chat]))
        return self._last_message_id[chat]

    # What a test sees

    @property
    def unconfirmed(self):
        with self._changed:
            return list(self._queue)

    def matching(self, *fragments, chat=None, after=0):
        with self._changed:
            return [
                message
                for message in self.messages[after:]
                if chat in (None, message.chat) and all(part in message.text for part in fragments)
            ]

    def wait_message(self, *fragments, chat=None, after=0, timeout=20):
        wanted = f"a message with {fragments} (chat={chat}, after={after})"
        found = self._wait(
            lambda: self.matching(*fragments, chat=chat, after=after), wanted, timeout
        )
        return found[0]

    def wait_call(self, method, after=0, timeout=30):
        """Wait until the bot has tried `method`, whether or not the call was spoilt."""
        self._wait(
            lambda: any(call.method == method for call in self.calls[after:]), method, timeout
        )

    def wait_confirmed(self, timeout=20):
        self._wait(lambda: not self._queue, "every update to be confirmed", timeout)

    def wait_polling(self, timeout=20):
        seen = len(self.calls)

        def is_polling():
            is_waiting = self._poll and is_connected(self._poll.client)
            return is_waiting or any(call.method == "getUpdates" for call in self.calls[seen:])

        self._wait(is_polling, "a getUpdates", timeout)

    def _wait(self, condition, wanted, timeout):
        with self._changed:
            outcome = self._changed.wait_for(condition, timeout)
            assert outcome, f"waited {timeout} s for {wanted}\n{self._transcript()}"
            return outcome

    def _transcript(self):
        lines = [f"[{n}] to {sent.chat}: {sent.text!r}" for n, sent in enumerate(self.messages)]
        lines += [f"violation: {violation}" for violation in self.violations]
        return "\n".join(lines) or "nothing was sent"

    # What goes wrong

    def fail(self, method, fault, times=1):
        """Spoil the next calls of `method`. Faults for one method take turns in the order given."""
        with self._changed:
            self._faults[method].append((fault, math.inf if times is None else times))
            if method == "getUpdates" and self._poll:
                self._poll.is_recalled = True  # Or the fault would wait for the long poll to end.

    def fix(self):
        with self._changed:
            self._faults.clear()
            self._fixed.set()
            self._fixed = threading.Event()

    def go_down(self):
        self._listener.stop()
        # Bound but not listening: connections are refused, and nobody else is given the port.
        self._listener = Listener(self._answer, self._listener.port)

    def come_up(self):
        self._listener.start()

    def _take_fault(self, method):
        faults = self._faults[method]
        if not faults:
            return None
        fault, times = faults.pop(0)
        if times > 1:
            faults.insert(0, (fault, times - 1))
        return fault

    # Serving a request

    def _answer(self, request):
        """The HTTP response to a request, or None to close the connection without one."""
        with self._changed:
            self.calls.append(Call(request.method, request.params, time.monotonic()))
            self._changed.notify_all()
            fault, fixed = self._take_fault(request.method), self._fixed
            match fault:
                case Refuse():
                    return json_response(fault.status, fault.body)
                case ErrorPage(status):
                    return response(status, "text/html", f"<html><h1>Error {status}</h1></html>")
            answer = self._carry_out(request) if fault is None or fault.arrives else None
        if isinstance(fault, Hang):
            fixed.wait()
        return None if isinstance(fault, Drop) else answer

    def _carry_out(self, request):
        try:
            self._check_token(request)
            check_request(request.method, request.params, self.token)
            return json_response(200, {"ok": True, "result": self._result(request)})
        except Refuse as refusal:
            if isinstance(refusal, Violation):
                self.violations.append(f"{request.method}: {refusal}")
            return json_response(refusal.status, refusal.body)

    def _check_token(self, request):
        if request.token != self.token:
            raise Refuse(401, "Unauthorized")

    def _result(self, request):
        params = request.params
        match request.method:
            case "getMe":
                return self._bot_json() | {"can_read_all_group_messages": not self.privacy_mode}
            case "getUpdates":
                return self._get_updates(request, **params)
            case "getWebhookInfo":
                return self._webhook_json()
            case "getChat":
                return self._get_chat(params["chat_id"])
            case "getChatMember":
                return self._bot_as_member(params["chat_id"])
            case "sendMessage" | "sendDocument" | "sendPhoto":
                return self._sent_json(self._send(params))
            case "editMessageText" | "editMessageReplyMarkup":
                return self._sent_json(self._edit(params))
            case "sendChatAction":
                self._check_open(params["chat_id"])
            case "answerCallbackQuery":
                self._answer_press(params)
            case "setMyCommands":
                self.menu = params.get("commands", [])
        return True

    # Receiving

    def _get_updates(self, request, offset=0, limit=100, timeout=0, allowed_updates=None):
        self._check_no_webhook()
        if allowed_updates is not None:
            self._allowed_updates = allowed_updates
        self._confirm(offset)
        poll = self._poll = Poll(request.client, time.monotonic() + min(timeout, LONGEST_POLL))
        try:
            updates = self._await_updates(request, poll)[: min(max(limit, 1), 100)]
        finally:
            if self._poll is poll:
                self._poll = None
        self._handed_out.update(update["update_id"] for update in updates)
        return updates

    def _await_updates(self, request, poll):
        while is_connected(poll.client) and not poll.is_recalled:
            self._check_token(request)
            self._check_no_webhook()
            if self._poll is not poll:
                raise Refuse(409, "Conflict: terminated by other getUpdates request")
            if self._queue or time.monotonic() >= poll.deadline:
                return self._queue
            self._changed.wait(TICK)
        return []

    def _confirm(self, offset):
        # Telegram ignores an offset far ahead of its queue. That is how a lower update id gets
        # through, and why a client that sends a stored maximum sees it again and again.
        if offset > self.next_update_id + 10 and offset - 1 not in self._handed_out:
            return
        # Only what was handed out, so that a redelivered update is seen whatever the offset.
        confirmed = {update_id for update_id in self._handed_out if update_id < offset}
        self._handed_out -= confirmed
        self._queue = [update for update in self._queue if update["update_id"] not in confirmed]
        if offset < 0:
            self._queue = self._queue[offset:]

    def _check_no_webhook(self):
        if self.webhook:
            raise Refuse(409, "Conflict: can't use getUpdates method while webhook is active")

    def _answer_press(self, params):
        if params["callback_query_id"] not in self._known_presses:
            too_old = "query is too old and response timeout expired or query ID is invalid"
            raise Refuse(400, f"Bad Request: {too_old}")
        self.answers.append(params)

    # Sending

    def _send(self, params):
        chat = params["chat_id"]
        self._check_open(chat)
        for kind in params.keys() & self.forbidden.get(chat, ()):
            what = "text message" if kind == "text" else kind
            raise Refuse(400, f"Bad Request: not enough rights to send {what}s to the chat")
        self._pace(chat)
        message = Sent(
            reply_to=self._reply_target(chat, params.get("reply_parameters")),
            id=self._new_message_id(chat),
            chat=chat,
            topic=params.get("message_thread_id"),
            versions=[params.get("text") or params.get("caption", "")],
            entities=params.get("entities") or params.get("caption_entities", []),
            buttons=buttons_of(params.get("reply_markup")),
            silent=params.get("disable_notification", False),
            document=params.get("document"),
            photo=params.get("photo"),
        )
        self.messages.append(message)
        return message

    def _edit(self, params):
        self._check_open(params["chat_id"])
        self._pace(params["chat_id"])
        message = self._message_to_edit(params["chat_id"], params["message_id"])
        if "text" in params and (message.document or message.photo):
            raise Refuse(400, "Bad Request: there is no text in the message to edit")
        text = params.get("text", message.text)
        entities = params.get("entities", []) if "text" in params else message.entities
        buttons = buttons_of(params.get("reply_markup"))
        if (text, entities, buttons) == (message.text, message.entities, message.buttons):
            same = "specified new message content and reply markup are exactly the same"
            raise Refuse(400, f"Bad Request: message is not modified: {same}")
        message.entities, message.buttons = entities, buttons
        if text != message.text:
            message.versions.append(text)
        return message

    def _message_to_edit(self, chat, message_id):
        for message in self.messages:
            if (message.chat, message.id) == (chat, message_id):
                return message
        raise Refuse(400, "Bad Request: message to edit not found")

    def _reply_target(self, chat, reply):
        if reply and (chat, reply["message_id"]) in self._known_messages:
            return reply["message_id"]
        if reply and not reply.get("allow_sending_without_reply"):
            raise Refuse(400, "Bad Request: message to be replied not found")
        return None

    def _check_open(self, chat):
        if isinstance(chat, str):
            raise Refuse(400, "Bad Request: chat not found")
        if chat in self.closed_chats:
            raise self.closed_chats[chat].with_traceback(None)

    def _pace(self, chat):
        if not self.flood_control:
            return
        now = time.monotonic()
        allowance = self._allowances.setdefault(chat, Allowance(is_group=chat < 0))
        if seconds := allowance.retry_after(now):
            self.floods += 1
            raise Refuse(429, f"Too Many Requests: retry after {seconds}", retry_after=seconds)
        allowance.spend(now)

    # Telegram's objects

    def _get_chat(self, chat):
        # A user who has blocked the bot, or a group that has moved, can still be looked up.
        refusal = str(self.closed_chats.get(chat))
        if isinstance(chat, str) or re.search("chat not found|kicked|not a member", refusal):
            self._check_open(chat)
        return chat_json(chat) | {
            "accent_color_id": 0,
            "max_reaction_count": 11,
            "accepted_gift_types": dict.fromkeys(GIFT_TYPES, False),
        }

    def _bot_json(self):
        bot_id = int(self.token.partition(":")[0])
        return {"id": bot_id, "is_bot": True, "first_name": "Vigil", "username": self.username}

    def _bot_as_member(self, chat):
        if chat not in self.admin_in:
            return {"status": "member", "user": self._bot_json()}
        rights = dict.fromkeys(ADMIN_RIGHTS, False)
        return {"status": "administrator", "user": self._bot_json()} | rights

    def _webhook_json(self):
        return {
            "url": self.webhook,
            "has_custom_certificate": False,
            "pending_update_count": len(self._queue),
        }

    def _sent_json(self, sent):
        age = time.monotonic() - sent.at
        message = message_json(sent.id, sent.chat, sent.topic, self._bot_json(), age)
        if sent.buttons:
            message["reply_markup"] = {"inline_keyboard": [sent.buttons]}
        file = {"file_id": f"file-{sent.id}", "file_unique_id": f"unique-{sent.id}"}
        if sent.photo:
            size = dict(zip(("width", "height"), photo_size(sent.photo), strict=True))
            return message | {"photo": [file | size], "caption": sent.text}
        if sent.document:
            return message | {"document": file, "caption": sent.text}
        return message | text_json(sent.text, sent.entities)


def user_json(user):
    return {"id": user, "is_bot": False, "first_name": f"User {user}"}


def chat_json(chat):
    if chat < 0:
        return {"id": chat, "type": "supergroup", "title": f"Group {-chat}"}
    return {"id": chat, "type": "private", "first_name": f"User {chat}"}


def message_json(message_id, chat, topic, sender, age=0):
    date = int(time.time() - age)
    message = {"message_id": message_id, "date": date, "chat": chat_json(chat), "from": sender}
    return message | ({"message_thread_id": topic, "is_topic_message": True} if topic else {})


def text_json(text, entities):
    return {"text": text, "entities": entities} if entities else {"text": text}


def command_entities(text):
    return [
        {"type": "bot_command", "offset": utf16_length(text[: hit.start()]), "length": len(hit[0])}
        for hit in COMMAND.finditer(text)
    ]
