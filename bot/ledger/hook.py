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

from actions.base.durations import worded
from actions.base.refusal import Refusal
from actions.ledger import hook_event, hook_setup, operations, watches
from actions.ledger.hook_setup import HookedAgent
from actions.runs import service_lock
from bot.app import open_app
from bot.ledger.settings import WorkSettings
from bot.ledger.views import ledger_context
from bot.settings import last_good, lenient
from store.ledger import Baseline

WAITED_FOR = 2.0
"""How long the agent is held up. After that, its event is recorded in the background."""
GIVEN_UP_AFTER = 120
LARGEST_EVENT = 64_000_000

_MOST_SHELLS_BETWEEN = 2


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
        _install(hook_setup.agent_named(agent), context.obj)
    elif remove:
        were_there = hook_setup.remove(named := hook_setup.agent_named(agent))
        done = "Removed the hooks from" if were_there else "No hook of runvigil is in"
        print(f"{done} {named.file}.")
    elif delivered is None and os.isatty(0):
        remedy = f"To set that up: runvigil hook {hook_setup.agent_named(agent).name} --install"
        raise Refusal("This takes an event from the agent", remedy)
    elif "RUNVIGIL_RUN_ID" not in os.environ:
        with suppress(Exception):  # To an agent, exit 2 means "do not go on".
            _take(hook_setup.agent_named(agent), delivered, context.obj)
    return 0


def _install(agent: HookedAgent, config: Path | None) -> None:
    from bot.setup.managers import own_program

    settings = last_good.as_written(config).settings
    # The agent's environment may not be this one.
    program = [*own_program(), *(["--config", str(settings.file)] if settings.file else [])]
    is_new = hook_setup.install(agent, program)
    after = worded(settings.of(WorkSettings).work.ring_after)
    print(f"{'Added the hooks to' if is_new else 'The hooks are already in'} {agent.file}.")
    print(f"A new session of {agent.title} rings once it has waited {after}.")
    if is_new and agent is hook_setup.CODEX:
        print("Codex runs a hook only once you trust it, and asks about these at its next start.")
    for switch in hook_setup.switches_that_are_off(agent):
        print(f"But {switch.setting} is set in {switch.file}: take it out, or no hook will run.")
    if not service_lock.is_served(settings.state_dir):
        print("No service is running, so nothing will ring until you start it: runvigil serve")


def _take(agent: HookedAgent, delivered: str | None, config: Path | None) -> None:
    """Record the event in a child, so that no lock, hung disk or open stdin holds the agent up."""
    sent_at, process = psutil.Process().create_time(), _watch_on_the_caller(agent)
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
    process: dict[str, Baseline],
) -> None:
    loaded = lenient.load(config)
    async with open_app(loaded.settings, loaded.fault) as app:
        await operations.record_hook_event(ledger_context(app), agent, happened, sent_at, process)


def _watch_on_the_caller(agent: HookedAgent) -> dict[str, Baseline]:
    """A watch on the ancestor that has the agent's name. Any other may be short-lived."""
    with suppress(psutil.Error):
        for process in psutil.Process().parents()[: _MOST_SHELLS_BETWEEN + 1]:
            if process.name() == agent.name:
                baseline = watches.read_process(str(process.pid), {}).baseline
                return {} if baseline.get("gone") else {f"pid:{process.pid}": baseline}
    return {}
