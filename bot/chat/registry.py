"""How a command declares itself, and what holds for every command."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from actions.base.refusal import Refusal
from actions.runs.notices import Card
from bot.app import App
from bot.chat.replies import Ask, Reply, too_old
from store import runs

Handler = Callable[[App, Ask], Awaitable[Reply]]


@dataclass(frozen=True, slots=True)
class MenuLine:
    position: int
    text: str
    shown_if: Callable[[App], Awaitable[bool]] | None = None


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

    def __call__(self, handler: Handler) -> Handler:
        assert self.name not in COMMANDS, f"Two commands are named {self.name}"
        COMMANDS[self.name] = self, handler
        return handler


COMMANDS: dict[str, tuple[Command, Handler]] = {}


async def obey(app: App, ask: Ask) -> Reply:
    name, *rest = ask.words
    command, handle = COMMANDS[name]
    if command.most_words is not None and len(rest) > command.most_words:
        takes = "one word at most" if command.most_words else "no words"
        raise Refusal(
            "Unexpected word", f"{name} takes {takes} after it.", rest[command.most_words]
        )
    if earlier := await runs.by_request(app.store.read, ask.key):
        return Reply(Card(), earlier)
    return too_old(ask) if command.has_effect and ask.is_too_old else await handle(app, ask)


async def menu(app: App) -> dict[str, str]:
    """Only what this owner has a use for, spelt as Telegram's menu needs it."""
    lines = {name: command.menu for name, (command, _) in COMMANDS.items() if command.menu}
    return {
        name.replace("-", "_"): entry.text
        for name, entry in sorted(lines.items(), key=lambda named: named[1].position)
        if entry.shown_if is None or await entry.shown_if(app)
    }
