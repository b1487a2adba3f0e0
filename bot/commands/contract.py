"""What a command is: a declaration, a request and one handler. `results` has what it returns."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from actions.base.clock import Moment
from actions.base.durations import MINUTE
from bot.app import App
from bot.commands import panels
from bot.commands.completion import Completer
from bot.commands.results import Result
from bot.settings import last_good
from bot.settings.last_good import Loaded
from bot.settings.model import Settings

TOO_OLD = 5 * MINUTE


@dataclass(frozen=True, slots=True)
class Via:
    """What a hub says of a request that it has passed on to this machine."""

    may_act: bool
    is_from_the_alert_chat: bool
    until: Moment | None = None
    """By this machine's clocks. No run may start for the request after it."""


@dataclass(frozen=True, slots=True)
class Request:
    words: list[str]
    """The command's name and its arguments. They are only ever keys to look up."""
    key: str
    """The same request again has the same key."""
    who: str
    """The sender, as the audit names them."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """A terminal's flags, which the handler gets as keyword arguments."""
    approves: str | None = None
    """With a yes to a confirmation, the digest of what was confirmed."""
    via: Via | None = None
    is_local: bool = False
    """From this machine's own terminal, whose user has every right and may have no service."""
    before_a_start: Callable[[], None] = lambda: None
    """From this call on, a terminal takes Ctrl-C to mean that the run is to be cancelled."""

    # From a chat only.
    user: int = 0
    first_name: str = ""
    chat: int | None = None
    """None where nobody can press a button."""
    topic: int | None = None
    reply_to: int | None = None
    age: float = 0
    skip: int = 0
    """How many entries of a list come before the page that is asked for."""
    turns_a_page: bool = False

    @property
    def subject(self) -> str | None:
        """The first word after the command's name."""
        return self.words[1] if self.words[1:] else None

    @property
    def is_too_old(self) -> bool:
        return self.age > TOO_OLD


@dataclass(frozen=True, slots=True)
class Argument:
    metavar: str
    completion: Completer | None = None
    required: bool = False
    """At the terminal. A chat may leave it out, and is asked."""
    many: bool = False
    may_be_built_in: bool = False
    """It may name a built-in action, which a chat can then spell as its command: `self_test`."""


@dataclass(frozen=True, slots=True)
class Flag:
    """A flag that the chat takes too, as a word."""

    word: str
    help: str


@dataclass(frozen=True, slots=True)
class MenuLine:
    position: int
    text: str
    shown_if: Callable[[App], bool] = lambda _: True
    comes_first: bool = False
    """The line is in Telegram's menu and in /help. The others are only in /help all."""


@dataclass(frozen=True, slots=True)
class Verb:
    """Makes a command a verb of the terminal too. The handler's docstring is its help."""

    panel: str = panels.RUNS
    has_json: bool = True
    remote_options: Sequence[str] = ()
    """The handler's options that a hub may pass on. Never list one that takes a path."""
    load: Callable[[Path | None], Loaded] = last_good.load
    """The settings that the verb goes by while their file is broken."""
    shows_broken_settings: bool = False
    """Its result says so, and no warning is needed."""
    without_a_store: Callable[[Settings, list[str]], str | None] = lambda *_: None
    """Does what it can with the words if the store cannot be opened, and says what that was."""


Handler = Callable[..., Awaitable[Result]]
"""Takes the `App`, the `Request`, and its options: keyword arguments with a `typer.Option`."""


@dataclass(slots=True)
class Command:
    """Decorates a handler, which `dispatch` then finds. Each default is the most closed."""

    name: str
    arguments: Sequence[Argument | Flag] = ()
    menu: MenuLine | None = None
    verb: Verb | None = None
    only_looks: bool | Literal["without words"] = False
    """The command changes nothing, and so is open to viewers and to a hub."""
    open_to_a_hub: bool = False
    can_be_typed: bool = True
    """In the chat. Otherwise only our own buttons stand for it."""
    plain_button: bool = False
    """A button without a token may stand for it. Those can be forged, so it must start nothing."""
    keeps_its_button: bool = False
    """A press does not spend the button, though the command does more than look."""
    numbers_are_runs: bool = True
    """A number as its first word is a run's, which a restore may have given out again."""

    handler: Handler = field(init=False, repr=False, compare=False)

    def __call__(self, handler: Handler) -> Self:
        self.handler = handler
        return self

    @property
    def takes_names(self) -> bool:
        return any(isinstance(each, Argument) for each in self.arguments)

    def only_looks_with(self, words: Sequence[str]) -> bool:
        return not words[1:] if self.only_looks == "without words" else bool(self.only_looks)
