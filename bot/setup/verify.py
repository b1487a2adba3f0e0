"""`runvigil openclaw verify`: tries each link with a real relay, which spends model calls."""

import asyncio
import json
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import permutations
from pathlib import Path

from actions.base.refusal import Refusal
from actions.catalogue.checks import Diagnosis
from actions.kinds.relay import starting
from actions.kinds.relay.route import Route, router_of, stamp
from actions.openclaw import program
from actions.openclaw.config import OpenClawConfig
from actions.openclaw.gateway import SLOW_START, GatewayError, NoSession
from actions.runs.waiting import until_it_ends
from bot.app import App
from bot.texts import relay as texts
from store.cause import Cause
from store.runs import Run

_MESSAGES_READ = 30


def linked_routes(app: App, config: OpenClawConfig, agents: Sequence[str]) -> list[Route]:
    """Both ways, since each agent may have tool rules of its own."""
    router = router_of(app.settings.catalogue.declared)
    return [
        router.of_the_terminal(target, sender, Path())
        for sender, target in permutations(agents, 2)
        if not config.why_blocked(sender, target)
    ]


async def probes(config: OpenClawConfig, agents: Sequence[str]) -> AsyncIterator[Diagnosis]:
    """It exits 0 with the provider down, so only its results count."""
    for agent in agents:
        words = (
            "models",
            "status",
            "--probe",
            "--probe-timeout",
            "30000",
            "--agent",
            agent,
            "--json",
        )
        remedy = "Fix that, or leave out --probe."
        said = (await asyncio.to_thread(program.run, config, *words, remedy=remedy)).stdout
        if "Gateway is running" in said:
            yield texts.NOT_PROBED
            return
        try:
            results = json.loads(said)["auth"]["probes"]["results"]
            # A key for a provider that the agent does not use is listed too, with no model.
            statuses = [(each["model"], each["status"]) for each in results if "model" in each]
        except (ValueError, KeyError, TypeError, AttributeError):
            yield texts.probe_not_understood(agent)
        else:
            yield texts.probed(agent, statuses)


async def relays_on(app: App, routes: Sequence[Route], timeout: float) -> AsyncIterator[Diagnosis]:
    """One after the other, and the slow one on a link that has just worked."""
    if not routes:
        yield texts.NO_PAIRS
        return
    working: list[Route] = []
    try:
        await _has_received(app, routes[0].session)  # With no gateway, begin no run.
        for route in routes:
            run = await _relay(app, replace(route, reply_to=None), texts.QUICK_QUESTION, timeout)
            if run.state != "completed":
                yield texts.unanswered(route, run)
                if run.cause == Cause.GATEWAY and not working:
                    return  # The others would only raise the same alert.
            elif not await _has_received(app, route.session, route.tag, stamp(run.run_id)):
                yield texts.not_seen(route, "the tagged message", route.session)
            else:
                working.append(route)
                yield texts.answered(route, run)
        if working:
            yield await _slow(app, working[0], timeout)
    except (GatewayError, Refusal) as error:
        yield Diagnosis("error", error.cause, error.remedy)


async def _slow(app: App, route: Route, timeout: float) -> Diagnosis:
    run = await _relay(app, route, texts.SLOW_QUESTION, timeout)
    if run.state != "completed":
        return texts.unanswered(route, run)
    if not await _has_received(app, route.caller, f"[{route.target}]", stamp(run.run_id)):
        return texts.not_seen(route, "the result", route.caller)
    return texts.slowly_answered(route, run)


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
