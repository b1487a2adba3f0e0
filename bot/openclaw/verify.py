"""`runvigil openclaw verify`: tries each link with a real relay, which spends model calls."""

import asyncio
import json
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import permutations
from pathlib import Path

from actions.base.durations import worded
from actions.base.refusal import Refusal
from actions.openclaw import linking
from actions.openclaw.config import OpenClawConfig
from actions.openclaw.gateway import SLOW_START, GatewayError, NoSession
from actions.openclaw.relay import starting
from actions.openclaw.relay.route import Route, router_of, stamp
from actions.runs.waiting import until_it_ends
from bot.app import App
from bot.setup.diagnosis import Diagnosis
from bot.texts.message import counted
from store.cause import Cause
from store.runs import Run

_MESSAGES_READ = 30
_PROBE = ("models", "status", "--probe", "--probe-timeout", "30000")
SLOW_SECONDS = 5
QUICK_QUESTION = "This is a test of the link between us. Use no tool, and answer: received."
SLOW_QUESTION = (
    f"This is a test of a slow answer. Run the command `sleep {SLOW_SECONDS}`, then answer: done."
)


def linked_routes(app: App, config: OpenClawConfig, agents: Sequence[str]) -> list[Route]:
    """The routes in both directions, since each agent may have tool rules of its own."""
    router = router_of(app.settings.catalogue.declared)
    return [
        router.route_from_terminal(target, sender, Path())
        for sender, target in permutations(agents, 2)
        if not config.why_blocked(sender, target)
    ]


def cost(pairs: int, probes: int) -> str:
    """A slow answer takes a call to run its command, one to answer, and one for its result."""
    parts = [f"{pairs} for the linked pairs", "3 for a slow answer"] if pairs else []
    parts += [f"{probes} for the probes"] if probes else []
    calls = counted(pairs + 3 * bool(pairs) + probes, "model call")
    return f"This will spend about {calls}{': ' if parts else ''}{', '.join(parts)}."


async def probes(config: OpenClawConfig, agents: Sequence[str]) -> AsyncIterator[Diagnosis]:
    """Probe each agent's models. OpenClaw exits 0 with the provider down, so read its results."""
    for agent in agents:
        words = *_PROBE, "--agent", agent, "--json"
        remedy = "Fix that, or leave out --probe."
        said = (await asyncio.to_thread(linking.run_openclaw, config, *words, remedy=remedy)).stdout
        if "Gateway is running" in said:
            remedy = "If an agent does not answer, stop the gateway and run this again."
            yield Diagnosis("warning", "OpenClaw probes no model while its gateway runs", remedy)
            return
        try:
            results = json.loads(said)["auth"]["probes"]["results"]
            # A key for a provider that the agent does not use is listed too, with no model.
            statuses = [(each["model"], each["status"]) for each in results if "model" in each]
        except (ValueError, KeyError, TypeError, AttributeError):
            remedy = f"Run it yourself: openclaw models status --probe --agent {agent}"
            yield Diagnosis("error", f"{agent}: the probe gave no result", remedy)
        else:
            yield _probed(agent, statuses)


async def relays_on(app: App, routes: Sequence[Route], timeout: float) -> AsyncIterator[Diagnosis]:
    """Try each route in turn, and then a slow answer on one that has just worked."""
    if not routes:
        remedy = "Link some: runvigil openclaw link AGENT AGENT"
        yield Diagnosis("error", "No two agents are linked", remedy)
        return
    working: list[Route] = []
    try:
        await _has_received(app, routes[0].session)  # With no gateway, begin no run.
        for route in routes:
            run = await _relay(app, replace(route, reply_to=None), QUICK_QUESTION, timeout)
            if run.state != "completed":
                yield _unanswered(route, run)
                if run.cause == Cause.GATEWAY and not working:
                    return  # The others would only raise the same alert.
            elif not await _has_received(app, route.session, route.tag, stamp(run.run_id)):
                yield _not_seen(route, "the tagged message", route.session)
            else:
                working.append(route)
                took = worded((run.completed_at or run.triggered_at) - run.triggered_at)
                text = f"{_pair(route)}: arrived as {route.tag}, and was answered in {took}"
                yield Diagnosis("ok", text)
        if working:
            yield await _slow(app, working[0], timeout)
    except (GatewayError, Refusal) as error:
        yield Diagnosis("error", error.cause, error.remedy)


async def _slow(app: App, route: Route, timeout: float) -> Diagnosis:
    run = await _relay(app, route, SLOW_QUESTION, timeout)
    if run.state != "completed":
        return _unanswered(route, run)
    if not await _has_received(app, route.caller, f"[{route.target}]", stamp(run.run_id)):
        return _not_seen(route, "the result", route.caller)
    acknowledged = (run.started_at or 0) - run.triggered_at
    ended = (run.completed_at or 0) - run.triggered_at
    text = (
        f"{_pair(route)}: acknowledged in {worded(acknowledged)},"
        f" and its result reached {route.sender} in {worded(ended)}"
    )
    if ended >= SLOW_SECONDS:
        return Diagnosis("ok", text)
    remedy = f"To try a slow answer, let {route.target} run commands."
    return Diagnosis("warning", f"{text}, so {route.target} did not wait as asked", remedy)


async def _relay(app: App, route: Route, text: str, timeout: float) -> Run:
    launch = starting.launch_of(app.settings.catalogue, route, text, timeout)
    async with starting.started(app.runner, launch, is_awaited=False) as started:
        return await until_it_ends(app.runner, started.run)


async def _has_received(app: App, session: str, *pieces: str) -> bool:
    gateway = router_of(app.settings.catalogue.declared).gateway
    gateway = replace(gateway, caller=session, timeout=SLOW_START)
    with suppress(NoSession):
        return (await gateway.history(session, _MESSAGES_READ)).has_received(*pieces)
    return False


def _probed(agent: str, statuses: list[tuple[str, str]]) -> Diagnosis:
    listed = ", ".join(f"{model} {status}" for model, status in statuses)
    if {status for _, status in statuses} == {"ok"}:
        return Diagnosis("ok", f"{agent}: {listed}")
    remedy = f"Check its provider and key: openclaw models status --agent {agent}"
    return Diagnosis("error", f"{agent}: {listed or 'it has no model to probe'}", remedy)


def _unanswered(route: Route, run: Run) -> Diagnosis:
    remedy = f"Fix that, then verify again. See: runvigil log {run.run_id}"
    return Diagnosis("error", f"{_pair(route)}: {run.failure_reason or run.state}", remedy)


def _not_seen(route: Route, what: str, session: str) -> Diagnosis:
    text = f"{_pair(route)}: {what} is not in {session}"
    return Diagnosis("error", text, "See the gateway's log.")


def _pair(route: Route) -> str:
    return f"{route.sender} → {route.target}"
