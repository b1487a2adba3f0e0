"""Finds a command by its name, and carries out a request under the rules that hold for all.

A feature declares commands in `bot/NAME/commands.py`. One that passes requests on to other machines
has `bot/NAME/routing.py`, whose `route(app, command, request)` gives a result or None.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from importlib import import_module
from itertools import chain
from typing import Any, get_type_hints

from actions import features
from actions.base.masking import mask
from actions.base.refusal import Refusal
from actions.catalogue.catalogue import SELF_TEST, PartOfAName
from bot.app import App
from bot.commands.contract import Argument, Command, Request
from bot.commands.results import Answer, Live, Question, Result, RunResult, Until
from bot.commands.rights import check_may_ask
from bot.records import MOST_SHARED
from bot.texts import replies
from bot.texts.paging import TURN
from store import runs

MODULES = ("status", "starting", "control", "log", "jobs", "quieting", "help")
"""The core's, beside this one."""


def declared(of_features: Iterable[str] = features.FEATURES) -> Iterator[Command]:
    """The core's commands, then the features'. Each module is imported when its turn comes."""
    core = (import_module(f"bot.commands.{name}") for name in MODULES)
    for module in chain(core, features.parts("bot", "commands", of_features)):
        yield from (each for each in vars(module).values() if isinstance(each, Command))


@lru_cache(maxsize=200)
def find(name: str) -> Command | None:
    return next((command for command in declared() if command.name == name), None)


def only_looks(words: Sequence[str]) -> bool:
    """Of a command's words, or a button's."""
    words = words[2:] if words[0] == TURN else words
    command = find(words[0])
    return command is not None and command.only_looks_with(words)


async def carry_out(app: App, request: Request) -> Result:
    """Raises a `Refusal` if nothing was done."""
    if (command := find(request.words[0])) is None:
        raise Refusal("Unknown command", "I take only commands: see /help.", request.words[0])
    for routing in features.parts("bot", "routing", app.settings.features):
        passed_on: Result | None = await routing.route(app, command, request)
        if passed_on:
            return passed_on
    check_may_ask(app, command, request)
    _check_the_words(command, request.words[1:])
    if request.via:
        _check_the_options(command, request.options)
    if earlier := await runs.by_request(app.store.read, request.key):
        until: Until = "ended" if request.options.get("wait") else "started"
        return RunResult(earlier, "tested" if earlier.action == SELF_TEST else until)
    if comes_too_late(command, request):
        return too_old(request)
    try:
        result = await command.handler(app, request, **request.options)
    except PartOfAName as part:
        if request.chat is None or not command.can_be_typed:
            raise
        words = [*map(mask, request.words)]
        asked = replies.which_match(words, len(part.given), part.matches, request.skip)
        return Question(asked, label="which_match")
    if isinstance(result, Live) and not result.words:
        result.words = request.words
    return result


def comes_too_late(command: Command, request: Request) -> bool:
    """A typed command that has an effect is not obeyed long after it was sent."""
    return request.is_too_old and not command.only_looks_with(request.words)


def too_old(request: Request) -> Result:
    return Answer(replies.too_old([*map(mask, request.words)], request.age), label="too_old")


def _check_the_words(command: Command, given: Sequence[str]) -> None:
    """Of a command that can be typed. A button's words are our own, and Typer checks a verb's."""
    has_no_limit = any(isinstance(each, Argument) and each.many for each in command.arguments)
    if command.can_be_typed and not has_no_limit and given[(most := len(command.arguments)) :]:
        takes = {0: "no words", 1: "one word at most"}.get(most, f"{most} words at most")
        raise Refusal("Unexpected word", f"{command.name} takes {takes} after it.", given[most])


def _check_the_options(command: Command, given: Mapping[str, Any]) -> None:
    """Typer has checked a terminal's. Those that a hub passes on may be anything."""
    allowed = command.verb.remote_options if command.verb else ()
    for name, value in given.items():
        if name not in allowed or not isinstance(value, get_type_hints(command.handler)[name]):
            raise Refusal(
                "That option is not open to the hub", "Use this machine's terminal.", name
            )
        if name == "limit" and value > MOST_SHARED:
            remedy = "Ask for fewer, or use this machine's terminal."
            raise Refusal(f"A hub is sent {MOST_SHARED} at most", remedy)


async def menu(app: App, for_a_viewer: bool = False, whole: bool = False) -> dict[str, str]:
    """The commands that this owner has a use for, spelt as Telegram's menu needs them."""
    listed = [(each.menu, each) for each in declared(await app.features()) if each.menu]
    return {
        command.name.replace("-", "_"): line.text
        for line, command in sorted(listed, key=lambda pair: pair[0].position)
        if (line.comes_first or whole) and (command.only_looks or not for_a_viewer)
        if line.shown_if(app)
    }
