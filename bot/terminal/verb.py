"""What the verbs share: how they get their `App`, and who is asking."""

import asyncio
import getpass
import inspect
import os
import sys
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, AsyncExitStack, nullcontext, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from actions.base import clock
from actions.base.masking import mask
from actions.base.refusal import Refusal
from actions.base.values import parse_duration
from bot.app import App, open_app
from bot.settings import last_good
from bot.settings.last_good import Loaded, SettingsFault
from bot.settings.model import Settings
from bot.views import explained
from store import audit

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]


def with_app(
    verb: Callable[..., Awaitable[int]],
    while_opening: Callable[..., AbstractContextManager[None]] = lambda *_, **__: nullcontext(),
    *,
    load: Callable[[Path | None], Loaded] = last_good.load,
    shows_the_fault_itself: bool = False,
) -> Callable[..., int]:
    """Make a Typer command of a coroutine that takes the `App` first and returns an exit status.

    `load` says what it goes by while the settings file is broken.
    """

    def command(context: typer.Context, **options: Any) -> int:
        async def run() -> int:
            loaded = load(context.obj)
            if loaded.fault and not shows_the_fault_itself:
                warn_of(loaded.fault, loaded.settings)
            async with AsyncExitStack() as stack:
                with while_opening(loaded.settings, **options):
                    app = await stack.enter_async_context(open_app(loaded.settings, loaded.fault))
                try:
                    return await verb(app, **options)
                except Refusal as refusal:
                    raise await explained(app, refusal) from None

        return asyncio.run(run())

    _, *options = inspect.signature(verb).parameters.values()
    context, _ = inspect.signature(command).parameters.values()
    vars(command)["__signature__"] = inspect.Signature([context, *options])
    command.__annotations__ = {each.name: each.annotation for each in (context, *options)}
    command.__doc__ = verb.__doc__
    return command


def warn_of(fault: SettingsFault, in_use: Settings) -> None:
    instead = "the last good settings"
    if not fault.has_last_good:
        instead = "what can be read of it, which may lack its env"
    user = "the service" if fault.written is in_use else "runvigil"
    broken = f"the settings file is broken, so {user} goes by {instead}"
    print(f"runvigil: {broken}: {fault.problem}", file=sys.stderr)


def duration_option(help: str) -> Any:
    def parse(text: str) -> float:
        try:
            return parse_duration(text)
        except ValueError as error:
            raise typer.BadParameter(str(error)) from None

    return typer.Option(parser=parse, metavar="DURATION", help=help)


def who() -> str:
    with suppress(KeyError, OSError):
        return f"user {getpass.getuser()}"
    return f"user {os.getuid()}"


async def note_in_audit(app: App, asked: str, outcome: str) -> None:
    async with app.store.write() as tx:
        await audit.record(
            tx, audit.AuditEntry(clock.now().at, who(), "terminal", mask(asked), outcome)
        )
