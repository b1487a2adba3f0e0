"""A hub with a real store, some runs and two machines. It dials and starts nothing."""

import asyncio
import itertools
import logging
import re
import shutil
from contextlib import AsyncExitStack
from pathlib import Path

from actions.fleet import roster
from bot.app import open_app
from bot.chat import answering
from bot.delivery import keyboard
from bot.delivery.compose import compose
from bot.delivery.owed import Owed
from bot.settings import loading
from bot.texts.message import Message
from store import button_tokens, fleet, runs, watermarks
from store.button_tokens import ButtonToken
from tests.bot.chat.cast import fail_runs
from tests.rig import bot_api_rules as rules

OPERATOR, VIEWER = 7, 8
TOKENS = {
    "a" * 24: ["run", "job"],
    "b" * 24: ["more", "1", "run"],
    "c" * 24: ["act-on", "web1", "1", "status", "0"],
    "d" * 24: ["cancel", "job-1"],
    "e" * 24: ["dismiss", "1", "job"],
    "f" * 24: ["dismiss", "2", "job"],
    "g" * 24: ["dismiss", "0", "!web1:job"],
}
KEYS = map(str, itertools.count())

_SETTINGS = f"""
state_dir = "state"
telegram = {{ operators = [{OPERATOR}], viewers = [{VIEWER}] }}
fleet.listen = "127.0.0.1:1"
actions.job = {{ command = ["true"], schedule = "@daily", remote = true }}
actions.deploy = {{ command = ["true", "{{site}}"], choices.site = ["a", "b"], confirm = true }}
"""
_RENEWED_AFTER = 200
"""Inputs, so that none is slow for what the earlier ones have left."""
_TAPPABLE = re.compile(r"(?<![\w/<>])/([A-Za-z0-9_]+)")

_loop, _opened, _uses = asyncio.new_event_loop(), AsyncExitStack(), itertools.count()
_app = None
launched = []


class _Raising(logging.Handler):
    """The service outlives an error by logging it. Here it is a finding."""

    def emit(self, record):
        if record.exc_info:
            raise record.exc_info[1]


logging.getLogger().addHandler(_Raising())


def run(check):
    global _app
    if next(_uses) % _RENEWED_AFTER == 0:
        _app = _loop.run_until_complete(_renewed())
    launched.clear()
    _loop.run_until_complete(check(_app))


async def _renewed():
    await _opened.aclose()
    for folder in ("state", watermarks.FOLDER):
        shutil.rmtree(Path.home() / folder, ignore_errors=True)
    (file := Path.home() / "runvigil.toml").write_text(_SETTINGS)
    app = await _opened.enter_async_context(open_app(loading.load(file)))

    async def launch(run, launch):
        launched.append(launch)

    app.runner.launch = launch
    await fail_runs(app.store, 2)
    async with app.store.write() as tx:
        for name in ("web1", "web2"):
            await roster.invite(tx, name, False, (), 1)
            await fleet.redeem(tx, name, "password", 2)
        for key, words in TOKENS.items():
            await button_tokens.make(tx, ButtonToken(key, f"1.1 {key}", words, None, 0))
    await sent(app)
    return app


async def answered(app, said):
    """The messages that follow from a text or a press."""
    effect = await answering.answer(app, said, next(KEYS), "our_bot")
    if not effect.entry:
        return []
    async with app.store.write() as tx:
        await answering.leave(tx, effect)
    return await sent(app)


async def sent(app):
    """Words all that the chat is owed, and holds each message to Telegram's rules and ours."""
    due = await (owed := Owed(app.store)).read()
    pending, messages = due.to_send, []
    if pending or due.to_drop:
        async with app.store.write() as tx:
            for notice in pending:
                await owed.note_sent(tx, notice, OPERATOR, 1)
            for notice in due.to_drop:
                await owed.drop(tx, notice)
    for notice in pending:
        about = await runs.by_number(app.store.read, notice.run or 0)
        if isinstance(message := await compose(app, notice, about, True), Message):
            messages.append(message := message.fitted())
            check_message(message)
    return messages


def check_message(message):
    assert 0 < rules.utf16_length(message.text) < rules.TEXT_LIMIT
    assert not re.search("[\0-\x08\x0b-\x1f]", message.text)
    styles = [{"type": kind, "offset": at, "length": n} for kind, at, n in message.styles()]
    rules.check_text(message.text, styles)
    for label, data in keyboard.lay_out(message.buttons, "1.1", 0)[0]:
        label.encode()
        rules.check_button({"text": label, "callback_data": data})


def live_commands(message):
    """Those that Telegram would make tappable."""
    plain = ("".join(" " if s.style else s.text for s in line.spans) for line in message.lines)
    return set(_TAPPABLE.findall("\n".join(plain)))
