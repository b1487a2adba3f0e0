"""`runvigil hook`: what an agent's hooks call, and putting them into its settings."""

import asyncio
import os
import select
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import psutil
import typer

from actions.base.refusal import Refusal
from actions.ledger import hook_event
from actions.ledger.hooks import agents, installing, recording, switches
from actions.ledger.hooks.agents import HookedAgent
from actions.runs import service_lock
from bot.app import open_app
from bot.cli import panels
from bot.settings import last_good, salvage
from bot.texts import hooks as texts
from store.ledger import Sight

verbs = typer.Typer()

WAITED_FOR = 2.0
"""After this, the event is recorded behind the agent's back."""
GIVEN_UP_AFTER = 120
LARGEST_EVENT = 64_000_000


@verbs.command(rich_help_panel=panels.WORK)
def hook(
    context: typer.Context,
    agent: Annotated[str, typer.Argument(metavar="AGENT", help="claude or codex.")],
    delivered: Annotated[
        str | None, typer.Argument(metavar="EVENT", help="Its JSON, if not on stdin.")
    ] = None,
    install: Annotated[bool, typer.Option("--install", help="Add the hooks.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Take them out again.")] = False,
) -> int:
    """Have the phone ring when an agent's session at the keyboard waits for you.

    With no flag, it takes one event from the agent.

    Example: `runvigil hook claude --install`
    """
    if install and remove:
        raise Refusal("--install and --remove contradict each other", "Give one of them.")
    if install:
        _install(agents.named(agent), context.obj)
    elif remove:
        print(texts.removed(named := agents.named(agent), installing.remove(named)))
    elif delivered is None and os.isatty(0):
        remedy = f"To set that up: runvigil hook {agents.named(agent).name} --install"
        raise Refusal("This takes an event from the agent", remedy)
    elif "RUNVIGIL_RUN_ID" not in os.environ:
        with suppress(Exception):  # To an agent, exit 2 means "do not go on".
            _take(agents.named(agent), delivered, context.obj)
    return 0


def _install(agent: HookedAgent, config: Path | None) -> None:
    from bot.setup.managers import own_program

    settings = last_good.as_written(config).settings
    # The agent's environment may not be this one.
    program = [*own_program(), *(["--config", str(settings.file)] if settings.file else [])]
    print(texts.installed(agent, installing.install(agent, program), settings.work.ring_after))
    for switch in switches.that_are_off(agent):
        print(texts.switched_off(switch))
    if not service_lock.is_served(settings.state_dir):
        print(texts.UNSERVED)


def _take(agent: HookedAgent, delivered: str | None, config: Path | None) -> None:
    """A child does it, so that no locked database, hung disk or open stdin holds the agent up."""
    sent_at, process = psutil.Process().create_time(), recording.watch_on_the_caller(agent)
    ended, alive = os.pipe()
    if os.fork():
        os.close(alive)
        select.select([ended], [], [], WAITED_FOR)
        return
    try:
        os.setsid()
        signal.alarm(GIVEN_UP_AFTER)
        for output in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), output)
        text = delivered or sys.stdin.buffer.read(LARGEST_EVENT).decode("utf-8-sig", "replace")
        if happened := hook_event.read(text):
            asyncio.run(_record(config, agent, happened, sent_at, process))
    finally:
        os._exit(0)


async def _record(
    config: Path | None,
    agent: HookedAgent,
    happened: hook_event.HookEvent,
    sent_at: float,
    process: dict[str, Sight],
) -> None:
    loaded = salvage.to_look(config)
    async with open_app(loaded.settings, loaded.slip) as app:
        await recording.record(app.ledger, agent, happened, sent_at, process)
