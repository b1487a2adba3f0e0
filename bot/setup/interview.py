"""`runvigil init`: asks what its flags leave open, and writes only when it has every answer."""

import asyncio
import os
import shlex
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

import typer
from pydantic import ValidationError

from actions.base.durations import worded
from actions.base.refusal import Refusal
from actions.runs import service_lock
from bot.delivery import proxies
from bot.delivery.api import Api, ApiError, Contested, open_api
from bot.delivery.channel import Place
from bot.settings import last_good
from bot.settings.tables import TOKEN_VARIABLE, Telegram
from bot.setup import pairing
from bot.setup.first_settings import USUAL_API_URL, SettingsFolder
from bot.texts.message import code, line, message
from store.runs import Sharing

TOKEN_TRIES = 3
_LONGEST_TOKEN = 1000
_WHERE_TOKENS_COME_FROM = """\
runvigil needs a Telegram bot of its own. To make one, open https://t.me/BotFather,
send /newbot and answer its two questions. It replies with a token.
"""
_ASK_TOKEN = "Paste the token (it stays hidden)"
_ABOUT_SHARING = """
An alert can show a job's last 5 lines of output. Secrets that runvigil recognises
are masked, but the lines pass through Telegram's servers and stay in the chat."""
_GREETING = message(
    line("👋 You are this bot's operator, and its alerts will come here."),
    line("Once the service runs, try /self_test."),
)


@dataclass(frozen=True, slots=True)
class Flags:
    operators: list[int]
    sharing: Sharing | None
    api_url: str | None
    token_on_stdin: bool
    timeout: float
    force: bool


@dataclass(frozen=True, slots=True)
class Bot:
    """A bot whose token Telegram has accepted."""

    username: str
    token: str = field(repr=False)
    telegram: Telegram


class BadToken(Refusal):
    """At a terminal, the owner may try another."""


class Interview:
    def __init__(self, file: Path, flags: Flags) -> None:
        self._flags = flags
        self._folder = folder = SettingsFolder(file)
        self._can_ask = sys.stdin.isatty()
        api_url = flags.api_url or folder.variable("RUNVIGIL_TELEGRAM__API_URL") or USUAL_API_URL
        try:
            self._given = Telegram(operators=flags.operators, api_url=api_url)
        except ValidationError as error:
            flag = "--api-url" if error.errors()[0]["loc"][0] == "api_url" else "--operator"
            why = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise Refusal(f"{flag}: {why}", "Then run init again.") from None

    def run(self) -> None:
        """Questions are asked outside the event loop, where Ctrl-C ends them at once."""
        proxies.check()
        folder = self._folder
        if folder.file.exists():
            self._confirm_replacing(f"{folder.file} exists", "Start afresh, keeping a copy of it?")
        if not self._given.operators:
            self._refuse_while_served()
        folder.make()
        bot = self._bot()
        if folder.saved_token not in (None, bot.token):
            self._confirm_replacing(f"{folder.dotenv} holds another token", "Replace it?")
        try:
            operators = self._given.operators or [asyncio.run(self._pair(bot)).id]
        except KeyboardInterrupt:
            raise typer.Abort from None
        kept = folder.write(bot.token, operators, self._sharing(), self._given.api_url)
        old = f"\nOld settings: {kept}" if kept else ""
        _say(f"\nSettings: {folder.file}\nToken:    {folder.dotenv} (only you can read it){old}")
        in_force = last_good.as_written(folder.file).settings.telegram
        if in_force.token != bot.telegram.token:
            _say(_overridden(TOKEN_VARIABLE))
        if in_force.operators != operators:
            _say(_overridden("RUNVIGIL_TELEGRAM__OPERATORS"))
        if trouble := asyncio.run(_greet(bot.telegram, operators[0])):
            _say(f"\nWarning: a greeting did not reach the operator ({trouble}).")
            _say(f"Check the user id, and press Start at https://t.me/{bot.username}")

    def _confirm_replacing(self, obstacle: str, question: str) -> None:
        if self._flags.force or (self._can_ask and typer.confirm(f"{obstacle}.\n{question}")):
            return
        raise Refusal(f"{obstacle}, and nothing was changed", "To replace it, add --force.")

    def _refuse_while_served(self) -> None:
        if service_lock.is_served(self._folder.state_dir):
            cause = "runvigil serve is running, and pairing would take its messages"
            raise Refusal(cause, "Stop it first, or give your user id with --operator ID.")

    def _bot(self) -> Bot:
        if self._flags.token_on_stdin and not self._can_ask:
            return self._try(sys.stdin.readline(_LONGEST_TOKEN))
        for source, token in (
            (TOKEN_VARIABLE, os.environ.get(TOKEN_VARIABLE)),
            (str(self._folder.dotenv), self._folder.saved_token),
        ):
            if token and not self._flags.token_on_stdin:
                _say(f"Using the token in {source}.")
                try:
                    return self._try(token)
                except BadToken as refusal:
                    if not self._can_ask:
                        raise
                    _say(str(refusal))
        if not self._can_ask:
            remedy = f"Set {TOKEN_VARIABLE}, or pipe it in with --token-stdin."
            raise Refusal("There is no terminal at which to ask for the token", remedy)
        _say(_WHERE_TOKENS_COME_FROM)
        for _ in range(TOKEN_TRIES - 1):
            try:
                return self._try(typer.prompt(_ASK_TOKEN, hide_input=True))
            except BadToken as refusal:
                _say(str(refusal))
        return self._try(typer.prompt(_ASK_TOKEN, hide_input=True))

    def _try(self, token: str) -> Bot:
        token = token.removeprefix("\ufeff").strip()
        try:
            telegram = Telegram.model_validate(dict(self._given) | {"token": token})
        except ValidationError:
            remedy = "Copy all of it from BotFather, as in 1234:AbC-dEf."
            raise BadToken("That is not a bot token", remedy) from None
        username = asyncio.run(_username(telegram))
        _say(f"The token works: your bot is @{username}.")
        return Bot(username, token, telegram)

    async def _pair(self, bot: Bot) -> pairing.Person:
        self._refuse_while_served()  # One may have started while we asked.
        pairing_code = pairing.new_code()
        async with _connected(bot.telegram) as api:
            if await api.has_webhook():
                cause = "A webhook takes this bot's messages, so another program uses it"
                raise Refusal(cause, "Make a new bot with BotFather, or delete the webhook.")
            _say(_invitation(bot.username, pairing_code, self._flags.timeout))
            person = await pairing.pair(api, pairing_code, self._flags.timeout)
        _say(f"Paired with {code(person.name, 64).text} (user id {person.id}).")
        return person

    def _sharing(self) -> Sharing:
        if self._flags.sharing or not self._can_ask:
            return self._flags.sharing or "none"
        _say(_ABOUT_SHARING)
        return "tail" if typer.confirm("May alerts carry output?") else "none"


async def _username(telegram: Telegram) -> str:
    async with _connected(telegram) as api:
        if (username := await api.username_if_accepted()) is None:
            remedy = "Send /token to BotFather to see the current one."
            raise BadToken("Telegram does not accept that token", remedy)
    return username


async def _greet(telegram: Telegram, operator: int) -> ApiError | None:
    async with open_api(telegram) as api:
        try:
            await api.send(Place(operator), _GREETING)
        except ApiError as error:
            return error
    return None


@asynccontextmanager
async def _connected(telegram: Telegram) -> AsyncIterator[Api]:
    try:
        async with open_api(telegram) as api:
            yield api
    except Contested as error:
        raise Refusal(f"Pairing has stopped, since {error}", "Nothing was written.") from None
    except ApiError as error:
        remedy = "Check the network, any proxy and --api-url, then run init again."
        raise Refusal(f"{error}, and nothing was written", remedy) from None


def _say(text: str) -> None:
    print(text, flush=True)


def _invitation(bot: str, pairing_code: str, timeout: float) -> str:
    return f"""
Now show the bot who you are. Open this link and press Start:

    https://t.me/{bot}?start={pairing_code}

Or send @{bot} this code in a private chat: {pairing_code}
Whoever sends it becomes the operator. Waiting up to {worded(timeout)}…"""


def _overridden(variable: str) -> str:
    return f"\nWarning: {variable} is set, and overrides what was just written. Remove it."


def next_steps(config: Path | None) -> str:
    runvigil = shlex.join(["runvigil", "--config", str(config)]) if config else "runvigil"
    return f"""
Start the bot:
  {runvigil} serve               # in this terminal, or
  {runvigil} service --install   # in the background, for good
Then send it /self_test, /failure_test, /status and /check.
A first action waits in the settings: remove its # marks, and send /run disk.
If something is wrong: {runvigil} doctor. Every verb: runvigil --help-all"""
