"""Whether openclaw.json lets the agents reach each other, and runvigil reach them."""

import os
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import replace
from itertools import permutations

from actions.catalogue.checks import Diagnosis, Level
from actions.openclaw import config as openclaw_json
from actions.openclaw import secrets
from actions.openclaw.config import ALLOW, HTTP_ALLOW, HTTP_DENY, SEND, Agent, OpenClawConfig
from bot.settings.model import Settings
from bot.setup.checks.context import CheckContext
from bot.texts import openclaw_setup as texts


async def if_configured(context: CheckContext) -> AsyncIterator[Diagnosis]:
    if (table := context.settings.openclaw) is None:
        return
    file = openclaw_json.locate(table.file)
    if table.file is None and not os.path.lexists(file):
        yield texts.not_on_this_machine(file)
        return
    config = openclaw_json.read(file)
    # An agent may be kept apart on purpose, and doctor cannot be told which.
    for diagnosis in examine(config, config.ids, context.settings, if_blocked="warning"):
        yield diagnosis


def examine(
    config: OpenClawConfig, agents: Sequence[str], settings: Settings, if_blocked: Level = "error"
) -> list[Diagnosis]:
    found = list(_blocks(config, agents, if_blocked)) or [texts.linked(agents)]
    found += _strangers(config, agents, if_blocked)
    found += _one_way_spawns([agent for agent in config.agents if agent.id in agents])
    is_denied = SEND in config.texts_at(HTTP_DENY)
    if is_denied or SEND not in config.texts_at(HTTP_ALLOW):
        found.append(texts.no_sends_over_http(is_denied))
    if token := settings.telegram.token:
        places = secrets.places_of_bot_token(token.get_secret_value(), config)
        found += map(texts.shares_the_bot, places)
    return [replace(each, text=secrets.masked(each.text, config)) for each in found]


def _blocks(config: OpenClawConfig, agents: Sequence[str], level: Level) -> Iterator[Diagnosis]:
    if len(agents) < 2:
        return
    if not config.is_enabled:
        yield texts.switched_off(level, agents)
    for agent in agents:
        if not config.allows(agent):
            yield texts.not_allowed(level, agent, agents)
    if config.visibility != "all":
        yield texts.hidden(level, agents)


def _strangers(config: OpenClawConfig, agents: Sequence[str], level: Level) -> Iterator[Diagnosis]:
    """OpenClaw's own validation lets these pass."""

    def among(entries: Sequence[str]) -> list[str]:
        return [entry for entry in entries if "*" not in entry and entry.strip() not in config.ids]

    for entry in among(config.allow):
        meant = config.resolve(entry)
        does_harm = meant in agents and len(agents) > 1 and not config.allows(meant or "")
        yield texts.no_agent(level if does_harm else "warning", ALLOW, entry, meant)
    for agent in config.agents:
        for entry in among(agent.spawns) if agent.id in agents else ():
            place = f"subagents.allowAgents of {agent.id}"
            yield texts.no_agent("warning", place, entry, config.resolve(entry))


def _one_way_spawns(agents: Sequence[Agent]) -> Iterator[Diagnosis]:
    def may_spawn(parent: Agent, child: Agent) -> bool:
        return child.id in parent.spawns or "*" in parent.spawns

    for parent, child in permutations(agents, 2):
        if may_spawn(parent, child) and not may_spawn(child, parent):
            yield texts.spawns_one_way(parent.id, child.id)
