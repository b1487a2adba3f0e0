"""How the test Bot API reads a request, and what it refuses."""

import io
import json
import math
import re
from contextlib import suppress
from urllib.parse import parse_qsl

from tests.rig.bot_api_taps import stray_taps

TEXT_LIMIT = 500  # Ours, in UTF-16 units. Telegram would take 4096.

CHAT = {"chat_id": int | str}
TOPIC = CHAT | {"message_thread_id": int}
TEXT = {"text": str, "entities": list, "parse_mode": str, "link_preview_options": dict}
EDIT = CHAT | {"message_id": int, "reply_markup": dict}
SEND = TOPIC | {
    "disable_notification": bool,
    "protect_content": bool,
    "reply_parameters": dict,
    "reply_markup": dict,
}
UPLOAD = SEND | {"caption": str, "caption_entities": list, "parse_mode": str}
# Business, inline and paid features are left out: using one should fail a test.
PARAMETERS = {
    "getMe": {},
    "getUpdates": {"offset": int, "limit": int, "timeout": int, "allowed_updates": list},
    "getWebhookInfo": {},
    "getChat": CHAT,
    "getChatMember": CHAT | {"user_id": int},
    "sendChatAction": TOPIC | {"action": str},
    "sendMessage": SEND | TEXT,
    "editMessageText": EDIT | TEXT,
    "editMessageReplyMarkup": EDIT,
    "sendDocument": UPLOAD | {"document": bytes, "disable_content_type_detection": bool},
    "sendPhoto": UPLOAD | {"photo": bytes, "show_caption_above_media": bool, "has_spoiler": bool},
    "answerCallbackQuery": {
        "callback_query_id": str,
        "text": str,
        "show_alert": bool,
        "url": str,
        "cache_time": int,
    },
    "setMyCommands": {"commands": list, "scope": dict, "language_code": str},
}
REQUIRED = {"chat_id", "message_id", "action", "document", "photo", "callback_query_id"}
ENTITY_TYPE = re.compile(
    "mention|hashtag|cashtag|bot_command|url|email|phone_number|bold|italic|underline|spoiler|code"
    "|strikethrough|(expandable_)?blockquote|pre|text_link|text_mention|custom_emoji|date_time"
)
CHAT_ACTION = re.compile(
    "typing|choose_sticker|find_location|upload_(photo|document)"
    "|(record|upload)_(video|voice|video_note)"
)


class Refuse(Exception):
    """An error answer in Telegram's form: raised inside the server, or given to it as a fault."""

    def __init__(self, status, description, **parameters):
        super().__init__(description)
        self.status = status
        self.body = {"ok": False, "error_code": status, "description": description}
        if parameters:
            self.body["parameters"] = parameters


class Violation(Refuse):
    """A refusal that a correct client never earns."""


def utf16(text):
    return text.encode("utf-16-le", "surrogatepass")


def utf16_length(text):
    return len(utf16(text)) // 2


def covered_text(text, entity):
    start, end = entity["offset"], entity["offset"] + entity["length"]
    return utf16(text)[2 * start : 2 * end].decode("utf-16-le")


def buttons_of(reply_markup):
    return [button for row in (reply_markup or {}).get("inline_keyboard", []) for button in row]


def read_params(method, query, headers, body):
    fields = dict(parse_qsl(query, keep_blank_values=True)) | read_body(headers, body)
    types = PARAMETERS.get(method, {})
    return {name: typed(value, types.get(name, str)) for name, value in fields.items()}


def read_body(headers, body):
    match headers.get_content_type():
        case "application/json":
            return json.loads(body or b"{}")
        case "multipart/form-data":
            parts = (b"\r\n" + body).split(b"\r\n--" + headers.get_boundary().encode())
            return dict(read_part(part) for part in parts[1:-1])
        case _:
            return dict(parse_qsl(body.decode(), keep_blank_values=True))


def read_part(part):
    head, _, content = part.partition(b"\r\n\r\n")
    name = re.search(rb'\bname="(.*?)"', head)[1].decode()
    return name, content if b"filename=" in head else content.decode()


def typed(value, expected):
    """Forms carry everything but strings and files as JSON."""
    if isinstance(value, str) and expected is not str:
        with suppress(ValueError):
            return json.loads(value)
    return value


def require(condition, complaint):
    if not condition:
        raise Violation(400, f"Bad Request: {complaint}")


def check_request(method, params, token):
    if method not in PARAMETERS:
        raise Violation(404, "Not Found")
    check_parameters(params, PARAMETERS[method])
    check_content(method, params)
    check_product_rules(method, params, token)


def check_parameters(params, types):
    for name, value in params.items():
        require(name in types, f"unknown parameter {name}")
        require(isinstance(value, types[name]), f"can't parse {name}")
    for name in REQUIRED & types.keys():
        require(name in params, f"{name} is empty")


def check_content(method, params):
    match method:
        case "sendMessage" | "editMessageText":
            require(params.get("text", "").strip(), "message text is empty")
            check_text(params["text"], params.get("entities", []))
        case "sendDocument":
            require(params["document"], "file must be non-empty")
            check_text(params.get("caption", ""), params.get("caption_entities", []))
        case "sendPhoto":
            check_photo(params["photo"])
            check_text(params.get("caption", ""), params.get("caption_entities", []))
        case "sendChatAction":
            require(CHAT_ACTION.fullmatch(params["action"]), "wrong parameter action in request")
        case "answerCallbackQuery":
            require(len(params.get("text", "")) <= 200, "MESSAGE_TOO_LONG")
        case "setMyCommands":
            check_menu(params.get("commands", []))
    for button in buttons_of(params.get("reply_markup")):
        check_button(button)


def check_text(text, entities):
    require(not re.search("[\ud800-\udfff]", text), "strings must be encoded in UTF-8")
    boundaries = {utf16_length(text[:end]) for end in range(len(text) + 1)} if entities else ()
    for entity in entities:
        require(ENTITY_TYPE.fullmatch(entity.get("type", "")), "unsupported entity type")
        start, length = entity.get("offset", -1), entity.get("length", 0)
        require(
            length > 0 and start in boundaries and start + length in boundaries,
            f"entity at UTF-16 offset {start} is empty, out of range or splits a character",
        )
    for stray in stray_taps(text, entities):  # Telegram would let it pass.
        require(False, f"{stray}. Use a button, or code()")


def photo_size(photo):
    from PIL import Image  # Late: the benchmark has only what a user has.

    try:
        with Image.open(io.BytesIO(photo)) as image:
            image.load()
            return image.size
    except OSError:
        raise Violation(400, "Bad Request: IMAGE_PROCESS_FAILED") from None


def check_photo(photo):
    require(len(photo) <= 10 << 20, "file is too big for a photo")
    short, long = sorted(photo_size(photo))
    require(short + long <= 10_000 and long <= 20 * short, "PHOTO_INVALID_DIMENSIONS")


def check_button(button):
    require(button.get("text"), "inline keyboard button text is empty")
    require(button.keys() - {"text", "style"}, "text buttons are unallowed in the inline keyboard")
    require(button.get("style") in (None, "danger", "success", "primary"), "invalid button style")
    if "callback_data" in button:
        require(1 <= len(button["callback_data"].encode()) <= 64, "BUTTON_DATA_INVALID")


def check_menu(commands):
    require(len(commands) <= 100, "BOT_COMMANDS_TOO_MUCH")
    for entry in commands:
        require(re.fullmatch("[a-z0-9_]{1,32}", entry.get("command", "")), "BOT_COMMAND_INVALID")
        require(1 <= len(entry.get("description", "")) <= 256, "BOT_COMMAND_DESCRIPTION_INVALID")


def check_product_rules(method, params, token):
    """Telegram would let these pass; runvigil promises not to do them."""
    length = utf16_length(params.get("text") or params.get("caption", ""))
    require(token not in repr(params), "the token is in the message")
    require(length < TEXT_LIMIT, f"message is too long: {length} UTF-16 units")
    require("parse_mode" not in params, "parse_mode is used instead of entities")
    if method == "sendDocument":
        require(params.get("disable_content_type_detection"), "the document may be converted")
    if method in ("sendMessage", "editMessageText"):
        previews = params.get("link_preview_options", {})
        require(previews.get("is_disabled"), "link previews are not turned off")


class Allowance:
    """Flood control for one chat: a token bucket, and for a group a count per minute too."""

    BURST = 3
    GROUP_PER_MINUTE = 20
    JITTER = 0.25

    def __init__(self, is_group):
        self._is_group = is_group
        self._full_at = -math.inf
        self._spent_at = []

    def retry_after(self, now):
        """Whole seconds until the next message may go; 0 if it may go now."""
        free_at = self._full_at - (self.BURST - 1)
        if self._is_group and len(self._spent_at) >= self.GROUP_PER_MINUTE:
            free_at = max(free_at, self._spent_at[-self.GROUP_PER_MINUTE] + 60)
        return math.ceil(max(0, free_at - now - self.JITTER))

    def spend(self, now):
        self._full_at = max(self._full_at, now) + 1
        self._spent_at.append(now)
