"""How a command declares itself, and what holds for every command."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from actions.base.masking import mask
from actions.base.refusal import Refusal
from actions.catalogue.matches import PartOfAName
from actions.fleet.packets import Request
from actions.runs.notices import Card
from bot.app import App
from bot.chat.replies import Ask, Reply, WhichMatch, too_old
from bot.chat.rights import CONTROL_A_RUN, FOR_THE_HUB, is_an_operator
from bot.fleet import routing
from bot.texts.paging import TURN
from store import fleet, runs

Handler = Callable[[App, Ask], Awaitable[Reply]]


@dataclass(frozen=True, slots=True)
class MenuLine:
    position: int
    text: str
    shown_if: Callable[[App], Awaitable[bool]] | None = None
    comes_first: bool = False
    """It is in Telegram's menu and in /help. The others are only in /help all."""


@dataclass(frozen=True, slots=True)
class Command:
    """Decorates a handler, which is then obeyed under this name."""

    name: str
    menu: MenuLine | None = None
    most_words: int | None = 0
    has_effect: bool = False
    """If so, it is not obeyed when it comes late."""
    can_be_typed: bool = True
    plain_button: bool = False
    """A button without a token may stand for it. Those can be forged, so it must start nothing."""
    only_looks: bool | Literal["without words"] = False
    """It changes nothing, and so is open to viewers."""
    keeps_its_button: bool = False
    """A press does not spend it, though it does more than look."""

    def __call__(self, handler: Handler) -> Handler:
        assert self.name not in COMMANDS, f"Two commands are named {self.name}"
        COMMANDS[self.name] = self, handler
        return handler


COMMANDS: dict[str, tuple[Command, Handler]] = {}


async def obey(app: App, ask: Ask) -> Reply:
    if ask.via:
        _check_that_a_hub_may_ask(ask.words)
    name, *rest = ask.words
    command, handle = COMMANDS[name]
    machine, words = (command.can_be_typed and await routing.addressee(app, ask)) or (
        None,
        ask.words,
    )
    if not (is_an_operator(app, ask) or only_looks(words)):
        if ask.via and ask.via.may_act:
            remedy = "They are listed in its settings, as telegram.operators."
            raise Refusal("You are not an operator of this machine", remedy)
        raise Refusal("You may only look", "An operator can do that. For what you can, see /help.")
    if machine:
        # One that was passed on just before a crash may have run, however old it is by now.
        if (
            command.has_effect
            and ask.is_too_old
            and not await fleet.get_request(app.store.read, ask.key)
        ):
            return too_old(ask)
        return await routing.pass_on(app, ask, machine, Request(words=words), only_looks(words))
    if command.most_words is not None and len(rest) > command.most_words:
        takes = "one word at most" if command.most_words else "no words"
        raise Refusal(
            "Unexpected word", f"{name} takes {takes} after it.", rest[command.most_words]
        )
    if earlier := await runs.by_request(app.store.read, ask.key):
        return Reply(Card(), earlier)
    if command.has_effect and ask.is_too_old:
        return too_old(ask)
    try:
        return await handle(app, ask)
    except PartOfAName as part:
        if not command.can_be_typed:
            raise
        return Reply(WhichMatch([*map(mask, ask.words)], len(part.given), part.matches, ask.skip))


def check_that_no_button_is_needed(words: Sequence[str]) -> None:
    """A button's words are our own, so its command does not check them. A hub's are not."""
    is_from_its_terminal = words[1:] and words[0] == "answer"
    if words and words[0] in COMMANDS and not is_from_its_terminal:
        command, _ = COMMANDS[words[0]]
        if not (command.can_be_typed or command.plain_button):
            raise Refusal("That is not open to the hub", "Press its button.", words[0])


def _check_that_a_hub_may_ask(words: Sequence[str]) -> None:
    if not words or words[0] not in COMMANDS:
        remedy = "Upgrade runvigil on this machine."
        raise Refusal("This machine does not know that command", remedy, " ".join(words[:1]))
    if not (only_looks(words) or words[0] in FOR_THE_HUB | CONTROL_A_RUN):
        raise Refusal("That is not open to the hub", "Use this machine's terminal.", words[0])


def only_looks(words: Sequence[str]) -> bool:
    """Of a command's words, or a button's."""
    name, *rest = words[2:] if words[0] == TURN else words
    declared = name in COMMANDS and COMMANDS[name][0].only_looks
    return not rest if declared == "without words" else bool(declared)


async def menu(app: App, for_a_viewer: bool = False, whole: bool = False) -> dict[str, str]:
    """Only what this owner has a use for, spelt as Telegram's menu needs it."""
    lines = {name: command.menu for name, (command, _) in COMMANDS.items() if command.menu}
    return {
        name.replace("-", "_"): entry.text
        for name, entry in sorted(lines.items(), key=lambda named: named[1].position)
        if (entry.comes_first or whole)
        and (only_looks([name]) or not for_a_viewer)
        and (entry.shown_if is None or await entry.shown_if(app))
    }
