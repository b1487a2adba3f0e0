"""Starts a relay that no action names: for the terminal, and for `verify`."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path

from actions.base.refusal import Refusal
from actions.catalogue.catalogue import Catalogue
from actions.catalogue.launch import Request
from actions.openclaw.relay.action import Relay, RelayAction, RelayLaunch, relay_key
from actions.openclaw.relay.route import SENT, Route, awaiting, promise_a_push
from actions.runs import waiting
from actions.runs.folder import RunFolder
from actions.runs.runner import Runner, Triggered
from store import runs
from store.runs import Run

_REFUSAL_COMES_WITHIN = 10.0


def launch_of(
    catalogue: Catalogue, route: Route, text: str, timeout: float | None = None
) -> RelayLaunch:
    """A launch that sends any text to an agent. Only the terminal may ask for this."""
    defaults = catalogue.declared.defaults
    keys = {"relay": Relay(to=route.target), "timeout": timeout or defaults.timeout}
    action = RelayAction.ad_hoc(defaults, cwd=Path("/"), quiet_after=None, **keys)
    return catalogue.ad_hoc(RelayLaunch, action, route=route, prompt=text).read()


@asynccontextmanager
async def started(
    runner: Runner, launch: RelayLaunch, *, is_awaited: bool
) -> AsyncIterator[Triggered]:
    """Start the relay. Who gets the result is settled first, since it may come at once."""
    assert launch.route is not None
    await _refuse_a_loop(runner, launch.route)
    triggered = await runner.trigger(launch, Request("exec"))
    folder = RunFolder.of(runner.store.folder, triggered.run.number)
    if not is_awaited:
        promise_a_push(folder.path)
    with awaiting(folder.path) if is_awaited else nullcontext():
        if triggered.is_new:
            await runner.launch(triggered.run, launch)
        yield triggered


async def until_it_is_sent(runner: Runner, run: Run) -> Run:
    """Wait for the send: a gateway that refuses it would refuse to push the failure too."""
    give_up = time.monotonic() + _REFUSAL_COMES_WITHIN
    async for latest in waiting.following(runner, run):
        is_slow = latest.state == "started" and time.monotonic() > give_up
        if is_slow or was_sent(latest):
            break
    return latest


def was_sent(run: Run) -> bool:
    return run.report.last_step == SENT


async def _refuse_a_loop(runner: Runner, route: Route) -> None:
    """An agent that answered a relay with a relay would be answered in the same way, for ever."""
    back = relay_key(route.target, route.sender)
    for run in await runs.live(runner.store.read):
        if (run.exclusive_key or "").startswith(back) and (await waiting.look(runner, run)).is_open:
            cause = f"{route.target} is waiting for {route.sender}'s answer in {run.run_id}"
            raise Refusal(cause, "Answer in your own turn. Ask anything new once that has ended.")
