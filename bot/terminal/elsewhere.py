"""Lets a verb hand itself over to a fleet's machine, at no cost to whoever has none."""

from actions.base.refusal import Refusal
from bot.app import App
from bot.fleet.settings import FleetSettings


async def on_a_machine(app: App, verb: str, *words: str, **flags: bool) -> int | None:
    """On a hub, if the words name one of its machines: the exit status of asking there.

    The verb names each flag that it has, with whether it was given, so that none is ignored.
    """
    if not (words and (table := app.settings.of(FleetSettings).fleet)):
        return None
    from bot.fleet import terminal  # Late: only a hub needs it.

    given = {f"--{name.removeprefix('as_').replace('_', '-')}" for name in flags if flags[name]}
    return await terminal.carry_out(app, table, [verb, *words], given)


async def on_that_machine(app: App, verb: str, machine: str, *words: str, **flags: bool) -> int:
    named = f"{machine.removesuffix(':')}:"
    if (status := await on_a_machine(app, verb, named, *words, **flags)) is None:
        raise Refusal("Unexpected word", "Only a hub takes the name of a machine here.", machine)
    return status
